find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)

add_library(lockstep_sim STATIC
  explore.cpp fiber.cpp operations.cpp scheduler.cpp shrink.cpp table.cpp token.cpp trace.cpp
  strategies/blend.cpp strategies/exhaustive.cpp)
add_library(lockstep::sim ALIAS lockstep_sim)
set_target_properties(lockstep_sim PROPERTIES EXPORT_NAME sim POSITION_INDEPENDENT_CODE ON)

# The installed target names the library only, so that find_package(lockstep) never needs Boost.
target_link_libraries(lockstep_sim PUBLIC lockstep
  PRIVATE $<BUILD_INTERFACE:Boost::context> $<INSTALL_INTERFACE:boost_context>)

# Users write <lockstep/sim/sim.hpp>, whether or not it is installed.
set(include ${CMAKE_CURRENT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${include}/lockstep)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include}/lockstep/sim SYMBOLIC)
target_include_directories(lockstep_sim INTERFACE $<BUILD_INTERFACE:${include}>)

# Every step goes through these.
set_source_files_properties(operations.cpp scheduler.cpp strategies/blend.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
