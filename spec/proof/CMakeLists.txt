find_library(Z3_LIBRARY z3 REQUIRED)
find_path(Z3_INCLUDE_DIR z3++.h PATH_SUFFIXES z3 REQUIRED)

lockstep_add_command(lockstep-prove command.cpp induction.cpp searches.cpp spin.cpp)
target_include_directories(lockstep-prove SYSTEM PRIVATE ${Z3_INCLUDE_DIR})
target_link_libraries(lockstep-prove PRIVATE simulate_shipped lockstep_process ${Z3_LIBRARY})
