# Not installed: it needs the checkout's scenarios and tests.
add_executable(lockstep-mutate)
lockstep_add_unoptimised(lockstep-mutate conditions_and_calls.cpp mutate.cpp mutated_file.cpp
  swaps.cpp synchronisation.cpp tokens.cpp)
target_link_libraries(lockstep-mutate PRIVATE lockstep_check)

lockstep_add_copy(lockstep_mutants list.cpp COMMAND lockstep-mutate
  COMMENT "Putting the mutants in a copy of the library")
target_compile_options(lockstep_mutants INTERFACE -w)

add_library(simulate_mutants OBJECT ../../check/run/simulate.cpp ../../check/run/allocations.cpp)
target_link_libraries(simulate_mutants PRIVATE lockstep_mutants lockstep_check)
set_target_properties(simulate_mutants PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_executable(lockstep-mutants)
lockstep_add_unoptimised(lockstep-mutants ../../cli/mutants.cpp score.cpp trial.cpp)
target_compile_definitions(lockstep-mutants PRIVATE LOCKSTEP_CHECKOUT="${PROJECT_SOURCE_DIR}")
target_link_libraries(lockstep-mutants PRIVATE simulate_mutants lockstep_main lockstep_process)

add_executable(lockstep-adapter-mutants EXCLUDE_FROM_ALL
  ${PROJECT_SOURCE_DIR}/spec/ports/cpp/adapter.cpp ../catalogue/no_bugs.cpp)
target_link_libraries(lockstep-adapter-mutants PRIVATE adapter_lines lockstep_mutants lockstep_check)
set_target_properties(lockstep-adapter-mutants PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

if(COMMAND lockstep_add_paths)
  lockstep_add_paths(lockstep-paths-mutants ${CMAKE_CURRENT_BINARY_DIR}/copy)
  target_sources(lockstep-paths-mutants PRIVATE ${PROJECT_SOURCE_DIR}/spec/proof/code/mutant_survey.cpp)
  target_link_libraries(lockstep-paths-mutants PRIVATE lockstep_mutants)
  set_target_properties(lockstep-paths-mutants PROPERTIES EXPORT_COMPILE_COMMANDS OFF EXCLUDE_FROM_ALL ON)
endif()
