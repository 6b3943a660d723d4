find_library(Z3_LIBRARY z3 REQUIRED)
find_path(Z3_INCLUDE_DIR z3++.h PATH_SUFFIXES z3 REQUIRED)

lockstep_add_command(lockstep-prove counting.cpp effects.cpp marks.cpp paths.cpp places.cpp prover.cpp
  run_judge.cpp table_run.cpp table_search.cpp theorems/measure.cpp)
lockstep_join_sources(lockstep-prove)
lockstep_add_unoptimised(lockstep-prove algorithm.cpp code_claims.cpp command.cpp faults.cpp searches.cpp
  theorems/admission.cpp theorems/core_floor.cpp theorems/counts.cpp theorems/interrupts.cpp
  theorems/refinement.cpp theorems/tasks.cpp theorems/termination.cpp theorems/timers.cpp)
target_include_directories(lockstep-prove SYSTEM PRIVATE ${Z3_INCLUDE_DIR})
target_link_libraries(lockstep-prove PRIVATE simulate_shipped lockstep_process ${Z3_LIBRARY})

if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_subdirectory(code)
endif()
