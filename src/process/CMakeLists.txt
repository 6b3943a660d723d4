add_library(lockstep_process STATIC child.cpp)
target_link_libraries(lockstep_process PUBLIC lockstep)
