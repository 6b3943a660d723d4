cmake_minimum_required(VERSION 3.21)
project(lockstep VERSION 1.1.0 LANGUAGES CXX
        DESCRIPTION "Java's ThreadPoolExecutor algorithm in C++20, formally checked")

# A project that embeds Lockstep gets the library and nothing else, unless it asks.
option(LOCKSTEP_BUILD_TOOLS "Build the lockstep command" ${PROJECT_IS_TOP_LEVEL})
option(LOCKSTEP_BUILD_SIM "Build lockstep::sim, which needs Boost.Context" ${LOCKSTEP_BUILD_TOOLS})
option(LOCKSTEP_BUILD_PROOF "Build `lockstep prove`, which needs Z3" OFF)
option(LOCKSTEP_BUILD_BENCH "Build `lockstep bench`, which needs its peers" OFF)
option(LOCKSTEP_BUILD_TESTS "Build the tests" OFF)
option(LOCKSTEP_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})

include(GNUInstallDirs)
find_package(Threads REQUIRED)

add_library(lockstep INTERFACE)
add_library(lockstep::lockstep ALIAS lockstep)
target_compile_features(lockstep INTERFACE cxx_std_20)
target_link_libraries(lockstep INTERFACE Threads::Threads)
target_include_directories(lockstep INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
  endif()
  set(CMAKE_CXX_STANDARD 20)
  set(CMAKE_CXX_EXTENSIONS OFF)
  add_compile_options(-Wall -Wextra -Wpedantic -Wconversion
                      $<$<CXX_COMPILER_ID:Clang>:-Wthread-safety>)
endif()

# Compiles each target's sources as one file. Their headers are then read once, by the compiler and
# by clang-tidy, and calls between them can be inlined.
function(lockstep_join_sources)
  set_target_properties(${ARGN} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

if(LOCKSTEP_BUILD_SIM OR LOCKSTEP_BUILD_TOOLS)
  find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)
  add_subdirectory(src/engine/kernel)
  add_subdirectory(src/engine/sim)
endif()

if(LOCKSTEP_BUILD_TOOLS)
  include(cmake/Tools.cmake)
  add_subdirectory(src)
  add_subdirectory(spec/ports/cpp)
  add_subdirectory(stress)
endif()

if(LOCKSTEP_BUILD_TOOLS)
  find_package(GTest 1.12 QUIET)
  if(GTest_FOUND)
    add_subdirectory(src/engine/model_test)
  else()
    message(STATUS "lockstep::model_test is left out, since it needs GoogleTest")
  endif()
endif()

if(LOCKSTEP_BUILD_PROOF)
  add_subdirectory(spec/proof)
endif()

if(LOCKSTEP_BUILD_TESTS)
  enable_testing()
  add_subdirectory(proptests)
endif()

if(LOCKSTEP_INSTALL)
  include(cmake/Install.cmake)
endif()
