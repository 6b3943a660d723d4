# These are on the path of each step of a scheduled run.
lockstep_add_command(lockstep-conform forms.cpp link.cpp platform.cpp record.cpp scheduled_run.cpp)
lockstep_join_sources(lockstep-conform)
lockstep_add_unoptimised(lockstep-conform adapter_check.cpp adapters.cpp advice.cpp cases.cpp command.cpp
  generated.cpp race_cases.cpp report.cpp scheduled.cpp session.cpp size_cases.cpp stop_cases.cpp
  task_cases.cpp traffic.cpp transcript.cpp)
target_link_libraries(lockstep-conform PRIVATE lockstep_process)
