find_library(Z3_LIBRARY z3 REQUIRED)
find_path(Z3_INCLUDE_DIR z3++.h PATH_SUFFIXES z3 REQUIRED)

lockstep_add_command(lockstep-prove counting.cpp measure.cpp places.cpp step_meaning.cpp table_run.cpp
  table_search.cpp theorems.cpp)
lockstep_join_sources(lockstep-prove)
lockstep_add_unoptimised(lockstep-prove
  algorithm.cpp command.cpp faults.cpp promela.cpp searches.cpp spin.cpp)
target_include_directories(lockstep-prove SYSTEM PRIVATE ${Z3_INCLUDE_DIR})
target_link_libraries(lockstep-prove PRIVATE simulate_shipped lockstep_process ${Z3_LIBRARY})
