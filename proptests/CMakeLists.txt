find_package(GTest 1.12 REQUIRED)
include(GoogleTest)

# Tests run from the top of the checkout. The timeout only ends a hang.
set(properties TIMEOUT 900 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_custom_target(quick-tests)

# lockstep_add_tests(NAME SOURCES ... LINKS ... [QUICK filter] [SLOW filter] [PREFIX text])
function(lockstep_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "QUICK;SLOW;PREFIX" "SOURCES;LINKS")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LINKS} GTest::gtest_main)
  target_compile_definitions(${name} PRIVATE LOCKSTEP_BUILD="${PROJECT_BINARY_DIR}")
  foreach(speed QUICK SLOW)
    string(TOLOWER ${speed} label)
    if(arg_${speed})
      gtest_discover_tests(${name} TEST_FILTER ${arg_${speed}} TEST_PREFIX "${arg_PREFIX}"
        WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60
        PROPERTIES TIMEOUT 900 LABELS ${label} ENVIRONMENT "RC_PARAMS=seed=1 max_success=1000")
    endif()
  endforeach()
  if(arg_QUICK)
    add_dependencies(quick-tests ${name})
  endif()
endfunction()

if(CMAKE_CXX_FLAGS_DEBUG MATCHES "-fsanitize=([a-z]+)")
  set(sanitizer "${CMAKE_MATCH_1}-sanitizer.")
endif()
lockstep_add_tests(library-tests QUICK * PREFIX "${sanitizer}" LINKS lockstep SOURCES
  library/futures_test.cpp library/lifetime_test.cpp library/policies_test.cpp library/pool_test.cpp)
if(sanitizer)
  return()
endif()

lockstep_add_tests(resource-tests SOURCES library/heap.cpp library/resources_test.cpp
  LINKS lockstep QUICK -Churn.* SLOW Churn.*)
lockstep_add_tests(property-tests SOURCES model_test.cpp properties_test.cpp sim_test.cpp
  LINKS simulate_shipped QUICK *)
lockstep_add_tests(catalogue-tests SOURCES catalogue_test.cpp
  LINKS simulate_bugs QUICK *Pinned*:Entries.* SLOW -*Pinned*:Entries.*)
lockstep_add_tests(command-tests SOURCES cli_test.cpp conform_test.cpp docs_test.cpp input_test.cpp
  LINKS lockstep_check lockstep_process QUICK Cli.*:Docs.*:Input.* SLOW -Cli.*:Docs.*:Input.*)
add_dependencies(command-tests lockstep-cli lockstep-bugs)

add_test(NAME Packaging COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/packaging/test.sh ${PROJECT_BINARY_DIR})
set_tests_properties(Packaging PROPERTIES ${properties})
add_subdirectory(${PROJECT_SOURCE_DIR}/docs/examples examples)

# Writes the part of docs/porting.md that comes from the model, and checks it.
add_executable(model-page model_page.cpp)
target_link_libraries(model-page PRIVATE lockstep_check)
add_test(NAME Docs.ThePortingGuideMatchesTheModel COMMAND model-page --check)
set_tests_properties(Docs.ThePortingGuideMatchesTheModel PROPERTIES ${properties})

if(LOCKSTEP_BUILD_BENCH)
  add_test(NAME Bench.RunsEveryPool COMMAND lockstep-cli bench --filter 100us --repetitions 1)
  set_tests_properties(Bench.RunsEveryPool PROPERTIES ${properties})
endif()

if(LOCKSTEP_BUILD_PROOF)
  add_test(NAME Prove COMMAND lockstep-cli prove)
  set_tests_properties(Prove PROPERTIES ${properties} PROCESSORS 2)
endif()
