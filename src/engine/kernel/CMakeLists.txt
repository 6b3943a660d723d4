# Objects, which lockstep::sim takes in. It does not link the library, so it cannot include from it.
add_library(lockstep_kernel OBJECT
  clock.cpp crash.cpp fiber.cpp loops.cpp operations.cpp recorder.cpp scheduler.cpp move_list.cpp thread_table.cpp token.cpp trace_text.cpp
  trace.cpp search/driver.cpp search/refit.cpp search/shrink.cpp search/tree.cpp
  exhaustive/bounded.cpp exhaustive/branches.cpp exhaustive/branching.cpp exhaustive/clocks.cpp exhaustive/cuts.cpp
  exhaustive/history.cpp exhaustive/order.cpp
  exhaustive/reduced.cpp strategies/blend.cpp strategies/pairs.cpp)
target_compile_features(lockstep_kernel PUBLIC cxx_std_20)
target_link_libraries(lockstep_kernel PRIVATE Boost::context)
set_target_properties(lockstep_kernel PROPERTIES POSITION_INDEPENDENT_CODE ON)

target_compile_definitions(lockstep_kernel PRIVATE $<$<CONFIG:Debug>:LOCKSTEP_DEBUG_BUILD>)

# Every step goes through several of these files, so they are compiled as one.
lockstep_join_sources(lockstep_kernel)
target_compile_options(lockstep_kernel PRIVATE $<$<CONFIG:Release>:-O3>)
# Otherwise GCC inlines none of their functions in position-independent code.
target_compile_options(lockstep_kernel PRIVATE -fno-semantic-interposition)
