add_library(lockstep_sim STATIC search.cpp pool_events.cpp $<TARGET_OBJECTS:lockstep_kernel>)
add_library(lockstep::sim ALIAS lockstep_sim)
set_target_properties(lockstep_sim PROPERTIES EXPORT_NAME sim POSITION_INDEPENDENT_CODE ON)

# Once installed, cmake/lockstep-config.cmake.in finds Boost's library.
target_link_libraries(lockstep_sim PUBLIC lockstep
  PRIVATE $<BUILD_INTERFACE:Boost::context> $<INSTALL_INTERFACE:lockstep::boost_context>)

# Users write <lockstep/sim/sim.hpp>, whether or not it is installed.
set(include ${CMAKE_CURRENT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${include}/lockstep)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include}/lockstep/sim SYMBOLIC)
target_include_directories(lockstep_sim INTERFACE $<BUILD_INTERFACE:${include}>)

target_compile_options(lockstep_sim PRIVATE -fno-semantic-interposition)  # As for the kernel.
