# A shared library, so that its own variables are apart from those that each run puts back. It has
# its own copy of the kernel, whose state must not move when a thread's storage is swapped.
get_target_property(kernel_sources lockstep_kernel SOURCES)
list(TRANSFORM kernel_sources PREPEND ../kernel/)
set(borrowed ../process/child.cpp ../report/markup.cpp
  ../report/page.cpp ../support/input_error.cpp ../support/json_output.cpp ../support/numbers.cpp
  ../support/text_file.cpp)
add_library(lockstep_explore SHARED
  atomics.cpp c11_threads.cpp environment.cpp for_tests.cpp heap.cpp locks.cpp process.cpp
  races.cpp search.cpp snapshot.cpp story.cpp thread_slots.cpp threads.cpp time.cpp report.cpp settings.cpp start.cpp symbols.cpp)
# Apart, so that editors and clang-tidy see each source once.
add_library(lockstep_explore_parts OBJECT ${borrowed} ${kernel_sources})
set_target_properties(lockstep_explore_parts PROPERTIES
  EXPORT_COMPILE_COMMANDS OFF POSITION_INDEPENDENT_CODE ON)
target_sources(lockstep_explore PRIVATE $<TARGET_OBJECTS:lockstep_explore_parts>)
lockstep_join_sources(lockstep_explore lockstep_explore_parts)
add_library(lockstep::explore ALIAS lockstep_explore)
set_target_properties(lockstep_explore PROPERTIES EXPORT_NAME explore
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
foreach(target lockstep_explore lockstep_explore_parts)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_BINARY_DIR}/src)
  target_compile_definitions(${target} PRIVATE LOCKSTEP_ONE_SCHEDULER)
  # The compiler must not turn our allocator into calls to itself, and a jump may change stacks.
  target_compile_options(${target} PRIVATE
    -fno-builtin-malloc -fno-builtin-calloc -fno-builtin-free -U_FORTIFY_SOURCE)
  target_link_libraries(${target} PRIVATE Boost::context fmt::fmt nlohmann_json::nlohmann_json)
endforeach()
target_link_options(lockstep_explore PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,now)

# The user's code is compiled for ThreadSanitizer, and linked without it.
target_compile_options(lockstep_explore INTERFACE
  -fsanitize=thread -g $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-tsan> $<$<COMPILE_LANG_AND_ID:C,GNU>:-Wno-tsan>)

# clang-tidy looks for its settings above the joined file.
configure_file(.clang-tidy .clang-tidy COPYONLY)
