lockstep_add_command(lockstep-conform command.cpp exact_cases.cpp generated.cpp link.cpp
  race_cases.cpp record.cpp report.cpp session.cpp traffic.cpp)
target_link_libraries(lockstep-conform PRIVATE lockstep_process)
# It spends its time waiting for the adapter.
lockstep_skip_optimising(command.cpp exact_cases.cpp generated.cpp link.cpp race_cases.cpp record.cpp
  report.cpp session.cpp traffic.cpp)
