find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# The headers that blocks.hpp, queue.hpp and surroundings.hpp stand in for.
foreach(header platform/deadline queue/blocked_callers queue/delay_queue pool/control_word pool/limits
    pool/target pool/threads pool/worker_set future/job)
  file(CONFIGURE OUTPUT emptied/lockstep/detail/${header}.hpp CONTENT "")
endforeach()

add_library(lockstep_paths OBJECT count.cpp heap.cpp main.cpp search.cpp walk.cpp ../marks.cpp)
lockstep_join_sources(lockstep_paths)
target_include_directories(lockstep_paths SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(lockstep_paths PUBLIC lockstep_check Boost::context)
# Lazy binding would write to static storage during a search.
target_link_options(lockstep_paths PUBLIC LINKER:-z,now)
# Each frame begins as zeros: see search.cpp.
target_compile_options(lockstep_paths PUBLIC -pg -mfentry)

# A program that searches the library as it is in the folder `headers`.
function(lockstep_add_paths name headers)
  set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  add_executable(${name} ${here}/calls.cpp)
  target_include_directories(${name} PRIVATE ${PROJECT_BINARY_DIR}/spec/proof/code/emptied ${headers})
  # Without the optimiser, no dead value stays in a register.
  target_compile_options(${name} PRIVATE -O0 -fno-access-control)
  target_link_libraries(${name} PRIVATE lockstep_paths)
endfunction()

lockstep_add_paths(lockstep-paths ${PROJECT_SOURCE_DIR}/src)
include(faults.cmake)
lockstep_add_paths(lockstep-paths-faults ${CMAKE_CURRENT_BINARY_DIR}/faulty)
set_target_properties(lockstep-paths-faults PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_dependencies(lockstep-prove lockstep-paths lockstep-paths-faults)
if(LOCKSTEP_INSTALL)
  install(TARGETS lockstep-paths lockstep-paths-faults DESTINATION bin)
endif()
