add_library(lockstep_stress OBJECT command.cpp round.cpp)
lockstep_join_sources(lockstep_stress)
target_link_libraries(lockstep_stress PUBLIC lockstep_main)
lockstep_add_both(play play.cpp)

lockstep_add_command(lockstep-stress)
target_link_libraries(lockstep-stress PRIVATE lockstep_stress play_shipped)
lockstep_add_command(lockstep-stress-bugs)
target_link_libraries(lockstep-stress-bugs PRIVATE lockstep_stress play_bugs)

if(LOCKSTEP_BUILD_BENCH)
  add_subdirectory(bench)
endif()
