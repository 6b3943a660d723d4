# Compiled with no sanitizer, so that its own clock and barrier order nothing that one can see.
add_library(lockstep_model_test STATIC beginnings.cpp check.cpp listing.cpp history.cpp orders.cpp report.cpp scenario.cpp)
add_library(lockstep::model_test ALIAS lockstep_model_test)
lockstep_join_sources(lockstep_model_test)
set_target_properties(lockstep_model_test PROPERTIES EXPORT_NAME model_test POSITION_INDEPENDENT_CODE ON)
target_include_directories(lockstep_model_test PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(lockstep_model_test PUBLIC lockstep rapidcheck GTest::gtest)
target_compile_options(lockstep_model_test PRIVATE -O1 -g0 -fno-sanitize=all)
