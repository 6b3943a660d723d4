lockstep_add_command(lockstep-conform command.cpp exact_cases.cpp generated.cpp link.cpp
  race_cases.cpp record.cpp report.cpp session.cpp traffic.cpp)
target_link_libraries(lockstep-conform PRIVATE lockstep_process simulate_shipped)
# It spends its time waiting for the adapter.
set_source_files_properties(exact_cases.cpp race_cases.cpp PROPERTIES COMPILE_OPTIONS -O0)
