add_library(lockstep_main STATIC)
lockstep_add_unoptimised(lockstep_main arguments.cpp program.cpp run.cpp)
target_link_libraries(lockstep_main PUBLIC lockstep_check PRIVATE CLI11::CLI11)
target_compile_definitions(lockstep_main PRIVATE LOCKSTEP_VERSION="${PROJECT_VERSION}")

add_library(lockstep_commands STATIC)
lockstep_add_unoptimised(lockstep_commands
  bugs.cpp check.cpp explore.cpp lockstep.cpp measure.cpp replay.cpp)
target_link_libraries(lockstep_commands PUBLIC lockstep_main lockstep_process)

lockstep_add_command(lockstep-cli)
set_target_properties(lockstep-cli PROPERTIES OUTPUT_NAME lockstep)
target_link_libraries(lockstep-cli PRIVATE simulate_shipped lockstep_commands)

lockstep_add_command(lockstep-bugs)
target_link_libraries(lockstep-bugs PRIVATE simulate_bugs lockstep_commands)
