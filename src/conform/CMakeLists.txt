lockstep_add_command(lockstep-conform)
lockstep_add_unoptimised(lockstep-conform adapters.cpp advice.cpp cases.cpp command.cpp generated.cpp
  link.cpp race_cases.cpp record.cpp report.cpp session.cpp size_cases.cpp stop_cases.cpp
  task_cases.cpp traffic.cpp transcript.cpp)
target_link_libraries(lockstep-conform PRIVATE lockstep_process)
