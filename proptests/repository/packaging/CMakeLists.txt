# A user's project, which gets Lockstep in the way that HOW names.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES CXX)

if(HOW STREQUAL "find_package")
  find_package(lockstep 1.0 REQUIRED)
elseif(HOW STREQUAL "add_subdirectory")
  add_subdirectory(${FROM} lockstep)
else()
  include(FetchContent)
  FetchContent_Declare(lockstep GIT_REPOSITORY file://${FROM} GIT_TAG main)
  FetchContent_MakeAvailable(lockstep)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE lockstep::lockstep)
