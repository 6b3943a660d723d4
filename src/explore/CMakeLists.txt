# A shared library, so that its own variables are apart from those that each run puts back. It has
# its own copy of the kernel, whose state must not move when a thread's storage is swapped.
get_target_property(kernel_sources lockstep_kernel SOURCES)
list(TRANSFORM kernel_sources PREPEND ../engine/kernel/)
set(borrowed ../support/junit.cpp
  ../support/page.cpp ../support/completeness.cpp ../support/input_error.cpp ../support/json.cpp ../support/numbers.cpp
  ../support/text_file.cpp)
# Each group is compiled as one file. The first has what every access and step goes through.
set(in_runs
  host/thread_slots.cpp execution/execution.cpp execution/steps.cpp memory/annotations.cpp memory/atomics.cpp
  memory/frames.cpp memory/heap.cpp memory/places.cpp memory/progress.cpp
  memory/races.cpp memory/shadow.cpp memory/access_log.cpp memory/location.cpp memory/older_tokens.cpp
  memory/resting_atomics.cpp memory/running_order.cpp memory/staleness.cpp memory/total_order.cpp memory/vain_rounds.cpp threads/conditions.cpp threads/futex.cpp
  threads/mutexes.cpp threads/once.cpp threads/semaphores.cpp threads/shared_mutexes.cpp threads/threads.cpp
  threads/time.cpp)
file(GLOB at_system_calls CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  host/*.cpp execution/*.cpp memory/*.cpp threads/*.cpp)
# These define functions that the other files call under the C library's own declarations.
set(apart memory/c_library.cpp memory/buffer_calls.cpp)
list(REMOVE_ITEM at_system_calls ${in_runs} ${apart})
file(GLOB on_descriptors CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} io/*.cpp)
file(GLOB between_runs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  report/*.cpp suites/*.cpp search/*.cpp session/*.cpp)
add_library(lockstep_explore SHARED ${in_runs} ${at_system_calls} ${on_descriptors} ${between_runs}
  ${apart})
foreach(group in_runs at_system_calls on_descriptors between_runs)
  set_source_files_properties(${${group}} PROPERTIES UNITY_GROUP ${group})
endforeach()
# Apart, so that editors and clang-tidy see each source once.
add_library(lockstep_explore_parts OBJECT ${borrowed} ${kernel_sources})
set_target_properties(lockstep_explore_parts PROPERTIES
  EXPORT_COMPILE_COMMANDS OFF POSITION_INDEPENDENT_CODE ON)
target_sources(lockstep_explore PRIVATE $<TARGET_OBJECTS:lockstep_explore_parts>)
lockstep_join_sources(lockstep_explore lockstep_explore_parts)
set_target_properties(lockstep_explore PROPERTIES UNITY_BUILD_MODE GROUP)
add_library(lockstep::explore ALIAS lockstep_explore)
set_target_properties(lockstep_explore PROPERTIES EXPORT_NAME explore
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
foreach(target lockstep_explore lockstep_explore_parts)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_BINARY_DIR}/src)
  target_compile_definitions(${target} PRIVATE LOCKSTEP_ONE_SCHEDULER $<$<CONFIG:Debug>:LOCKSTEP_DEBUG_BUILD>)
  # The compiler must not turn our allocator into calls to itself, and a jump may change stacks.
  target_compile_options(${target} PRIVATE
    -fno-builtin-malloc -fno-builtin-calloc -fno-builtin-free -U_FORTIFY_SOURCE
    -fno-semantic-interposition -fno-plt $<$<CONFIG:Release>:-O2>)
  target_link_libraries(${target} PRIVATE Boost::context fmt::fmt nlohmann_json::nlohmann_json)
endforeach()
target_include_directories(lockstep_explore PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(lockstep_explore PRIVATE ${LOCKSTEP_LIBDW} ${LOCKSTEP_ZYDIS})
target_compile_options(lockstep_explore PRIVATE -include ${CMAKE_CURRENT_SOURCE_DIR}/host/unwinding.hpp)
# Our own calls reach our own functions, whatever the program defines.
target_link_options(lockstep_explore PRIVATE LINKER:-Bsymbolic-functions
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,now)

# The names of the system calls, from Linux's own header.
find_file(LOCKSTEP_SYSTEM_CALLS asm/unistd_64.h REQUIRED)
file(STRINGS ${LOCKSTEP_SYSTEM_CALLS} calls REGEX "^#define __NR_")
list(TRANSFORM calls REPLACE "^#define __NR_([a-z0-9_]+) ([0-9]+)$" "{\\2, \"\\1\"},")
list(JOIN calls "\n" calls)
file(CONFIGURE OUTPUT system_call_names.inc CONTENT "${calls}\n")

# The user's code is compiled for ThreadSanitizer, and linked without it. Under -flto, GCC would
# leave the instrumentation to the link.
target_compile_options(lockstep_explore INTERFACE
  -fsanitize=thread -g -fno-lto $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-tsan> $<$<COMPILE_LANG_AND_ID:C,GNU>:-Wno-tsan>)

target_include_directories(lockstep_explore SYSTEM INTERFACE
  $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/share/lockstep/include> $<INSTALL_INTERFACE:share/lockstep/include>)
configure_file(cpp_config.in ${PROJECT_BINARY_DIR}/share/lockstep/include/bits/c++config.h COPYONLY)

foreach(name lockstep-cc lockstep-c++)
  configure_file(wrapper.sh.in ${PROJECT_BINARY_DIR}/bin/${name} @ONLY
    FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
endforeach()
configure_file(instrument.specs ${PROJECT_BINARY_DIR}/share/lockstep/instrument.specs COPYONLY)

# clang-tidy looks for its settings above the joined file.
configure_file(.clang-tidy .clang-tidy COPYONLY)
