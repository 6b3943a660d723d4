# Builds inside Lockstep's own tests, or by itself against an installed copy.
cmake_minimum_required(VERSION 3.21)
project(lockstep-examples LANGUAGES CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(lockstep REQUIRED COMPONENTS sim)
  find_package(GTest REQUIRED)
  enable_testing()
endif()

foreach(example first cancel back_pressure own_queue)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE lockstep::lockstep)
  target_compile_options(${example} PRIVATE -O0)
  add_test(NAME Example.${example} COMMAND ${example})
endforeach()

# Each of these has a bug, unless FIXED is defined.
foreach(example lost_update full_pool use_after_shutdown)
  add_executable(${example} EXCLUDE_FROM_ALL sim/${example}.cpp)
  target_link_libraries(${example} PRIVATE lockstep::sim GTest::gtest_main)
  add_executable(${example}_fixed EXCLUDE_FROM_ALL sim/${example}.cpp)
  target_link_libraries(${example}_fixed PRIVATE lockstep::sim GTest::gtest_main)
  target_compile_definitions(${example}_fixed PRIVATE FIXED)
endforeach()
