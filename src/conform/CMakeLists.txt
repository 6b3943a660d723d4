set(sources adapters.cpp advice.cpp cases.cpp command.cpp generated.cpp link.cpp race_cases.cpp
  record.cpp report.cpp session.cpp size_cases.cpp stop_cases.cpp task_cases.cpp traffic.cpp
  transcript.cpp)
lockstep_add_command(lockstep-conform ${sources})
target_link_libraries(lockstep-conform PRIVATE lockstep_process)
# It spends its time waiting for the adapter.
lockstep_skip_optimising(${sources})
