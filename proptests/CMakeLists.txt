find_package(GTest 1.12 REQUIRED)
include(GoogleTest)

# Tests run from the top of the checkout. The timeout only ends a hang.
set(properties TIMEOUT 900 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_custom_target(quick-tests)

# lockstep_add_tests(NAME SOURCES ... LINKS ... [QUICK filter] [SLOW filter] [FULL filter]
#                    [PREFIX text] [CASES count] [OPTIMISED] [FULL_RUNS_ALONE])
function(lockstep_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "OPTIMISED;FULL_RUNS_ALONE" "QUICK;SLOW;FULL;PREFIX;CASES" "SOURCES;LINKS")
  if(NOT arg_CASES)
    set(arg_CASES 1000)
  endif()
  add_executable(${name} ${arg_SOURCES})
  lockstep_join_sources(${name})
  target_link_libraries(${name} PRIVATE ${arg_LINKS} GTest::gtest_main)
  target_compile_definitions(${name} PRIVATE LOCKSTEP_BUILD="${PROJECT_BINARY_DIR}")
  if(NOT arg_OPTIMISED)
    target_compile_options(${name} PRIVATE -O0)
  endif()
  foreach(speed QUICK SLOW FULL)
    string(TOLOWER ${speed} label)
    set(limits TIMEOUT 900)
    if(speed STREQUAL FULL)
      set(limits TIMEOUT 3600 RUN_SERIAL ${arg_FULL_RUNS_ALONE})
    endif()
    if(arg_${speed})
      gtest_discover_tests(${name} TEST_FILTER ${arg_${speed}} TEST_PREFIX "${arg_PREFIX}"
        WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60
        PROPERTIES ${limits} LABELS ${label} ENVIRONMENT "RC_PARAMS=seed=1 max_success=${arg_CASES}")
    endif()
  endforeach()
  if(arg_QUICK)
    add_dependencies(quick-tests ${name})
  endif()
endfunction()

if(CMAKE_CXX_FLAGS_DEBUG MATCHES "-fsanitize=([a-z]+)")
  set(sanitizer "${CMAKE_MATCH_1}-sanitizer.")
endif()
set(library_tests library/destruction_test.cpp library/futures_test.cpp library/lifetime_test.cpp
  library/policies_test.cpp library/pool_test.cpp library/threads_test.cpp
  library/compose_test.cpp library/running_test.cpp library/subtasks_test.cpp
  library/timers_test.cpp library/waits_test.cpp library/pacing_test.cpp
  library/back_pressure_test.cpp library/carried_test.cpp library/two_waiters_test.cpp
  library/promises_test.cpp library/strands_test.cpp library/cancellation_test.cpp)
set(service_tests library/asio_test.cpp library/work_table_test.cpp)
set(contract_tests library/contracts/coroutines_test.cpp library/contracts/futures_test.cpp
  library/contracts/groups_test.cpp library/contracts/pools_test.cpp)
# These cannot be explored. They are bulk runs, cancel a thread, capture standard error or read a real
# thread's state from /proc.
string(JOIN : need_real_threads *StillReturning *PurgeRemoves* *ManyCallers* *FreesBlocks*
  *LongChains* *ExecuteAll* *OutliveItsPool *TheStackSize* *ASpinningWorker* *MayEndItsThread
  *CancellingAWorker* *WaitReturnsOnly* *WaitsForAHook* *BlockDoesNotWake* *ATimedBlock* *ALongName*
  *IsPrinted *WithNoName*)
lockstep_add_tests(library-tests QUICK * PREFIX "${sanitizer}" LINKS lockstep
  SOURCES ${library_tests})
lockstep_add_tests(asio-tests SLOW * PREFIX "${sanitizer}" LINKS lockstep
  SOURCES ${service_tests})
target_compile_definitions(asio-tests PRIVATE ASIO_HAS_CO_AWAIT)
if(sanitizer STREQUAL "address-sanitizer.")
  lockstep_add_tests(contract-tests SLOW * PREFIX "${sanitizer}" LINKS lockstep SOURCES ${contract_tests})
else()
  # One build of them is enough. The linter needs this target.
  lockstep_add_tests(contract-tests LINKS lockstep SOURCES ${contract_tests})
  set_target_properties(contract-tests PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
if(NOT sanitizer OR sanitizer STREQUAL "thread-sanitizer.")
  lockstep_add_tests(pool-stateful-tests SLOW * CASES 300 PREFIX "${sanitizer}" SOURCES pool/stateful_test.cpp
    LINKS lockstep rapidcheck $<$<NOT:$<BOOL:${sanitizer}>>:lockstep_sim>)
  target_compile_definitions(pool-stateful-tests PRIVATE $<$<BOOL:${sanitizer}>:LOCKSTEP_ON_REAL_THREADS>)
endif()
if(sanitizer)
  target_compile_definitions(library-tests PRIVATE LOCKSTEP_CHAIN_LENGTH=10000)
  return()
endif()

add_library(hidden-library SHARED library/shared_library.cpp)
target_link_libraries(hidden-library PRIVATE lockstep)
target_compile_options(hidden-library PRIVATE -O0 -fvisibility=hidden)
set(resource_tests library/heap.cpp library/machine_test.cpp library/resources_test.cpp)
# On a busy machine, each of a million workers would wait its turn for a processor.
lockstep_add_tests(resource-tests OPTIMISED SOURCES ${resource_tests} LINKS lockstep hidden-library
  QUICK -*Churn.* SLOW Churn.* FULL FullChurn.* FULL_RUNS_ALONE)
lockstep_add_tests(property-tests OPTIMISED SOURCES pool/generator_test.cpp pool/transitions_test.cpp pool/properties_test.cpp
  engine/search_test.cpp engine/sim_test.cpp engine/exhaustive_test.cpp
  LINKS simulate_shipped QUICK -Reduction*  SLOW Reduction*)
lockstep_add_tests(catalogue-tests SOURCES pool/catalogue_test.cpp
  LINKS simulate_bugs QUICK *Pinned*:Entries.*:Alarms.* FULL *Harmless*
  SLOW -*Pinned*:Entries.*:Alarms.*:*Harmless*)
lockstep_add_tests(command-tests
  SOURCES commands/cli_test.cpp commands/input_test.cpp conform/conform_test.cpp conform/scheduled_test.cpp
    pool/table_test.cpp
    repository/docs_test.cpp repository/layout_test.cpp ../stress/stress_test.cpp
  LINKS lockstep_check lockstep_process
  QUICK AlgorithmTable.*:Cli.*:Docs.*:Input.*:Layout.* FULL Full*
  SLOW -AlgorithmTable.*:Cli.*:Docs.*:Input.*:Layout.*:Full*)
add_dependencies(command-tests lockstep-cli lockstep-bugs)

# `library` is the one that ships, or a copy of it.
function(lockstep_add_explored name program library)
  add_executable(${name} explore/${program}.cpp)
  target_link_libraries(${name} PRIVATE ${library} lockstep_check lockstep::explore)
  target_compile_options(${name} PRIVATE -O1)
endfunction()

if(TARGET lockstep_explore)
  add_executable(explore-subjects explore/bugs.cpp explore/children.cpp explore/choices.cpp explore/every_execution.cpp
    explore/facilities.cpp explore/litmus.cpp
    explore/main.cpp explore/memory.cpp explore/process.cpp explore/progress.cpp explore/services.cpp
    explore/linux_rules.cpp explore/prefixes.cpp explore/unseen_code.cpp)
  target_link_libraries(explore-subjects PRIVATE Boost::headers)
  find_package(absl REQUIRED)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(glib REQUIRED IMPORTED_TARGET glib-2.0)
  add_library(early-library SHARED explore/early_library.cpp)
  add_executable(explore-hidden-locks explore/hidden_locks.cpp explore/main.cpp)
  add_executable(explored-litmus explore/run_litmus.cpp)
  add_executable(explored-sized explore/sized.cpp)
  add_executable(explored-mixed explore/run_calls.cpp)
  add_executable(explored-blocks explore/blocks.cpp explore/waits.cpp explore/main.cpp)
  lockstep_join_sources(explored-blocks)
  target_link_libraries(explored-blocks PRIVATE lockstep)
  foreach(variant native explored)
    add_executable(${variant}-calls explore/calls.cpp explore/descriptor_calls.cpp
      explore/file_calls.cpp explore/lock_calls.cpp explore/process_calls.cpp)
    lockstep_join_sources(${variant}-calls)
  endforeach()
  set_target_properties(explored-calls PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_compile_options(native-calls PRIVATE -O0)
  set(explored explore-subjects early-library explore-hidden-locks explored-litmus explored-sized
    explored-mixed explored-blocks explored-calls)
  foreach(framework boost_test catch2 doctest google_test)
    add_executable(explored-${framework} explore/suites/${framework}.cpp)
    list(APPEND explored explored-${framework})
  endforeach()
  find_package(Boost CONFIG REQUIRED COMPONENTS unit_test_framework)
  target_link_libraries(explored-boost_test PRIVATE Boost::unit_test_framework)
  target_link_libraries(explored-google_test PRIVATE GTest::gtest_main)
  find_package(TBB REQUIRED)
  add_executable(explored-model-tests ../spec/proof/marks.cpp model_tests/blocks.cpp model_tests/features.cpp model_tests/others.cpp model_tests/sizes.cpp
    model_tests/queues.cpp model_tests/structures.cpp model_tests/work.cpp)
  lockstep_join_sources(explored-model-tests)
  target_include_directories(explored-model-tests PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(explored-model-tests PRIVATE lockstep::model_test GTest::gtest_main TBB::tbb)
  list(APPEND explored explored-model-tests)
  foreach(server explored-server explored-server-fixed)
    add_executable(${server} ../docs/examples/explore/server.cpp)
    list(APPEND explored ${server})
  endforeach()
  add_executable(explored-asio-pool ../docs/examples/explore/asio_pool.cpp)
  add_executable(explored-asio-server explore/asio_server.cpp)
  foreach(target explored-asio-pool explored-asio-server)
    target_link_libraries(${target} PRIVATE lockstep)
    # Asio 1.22 does not see by itself that Clang has coroutines.
    target_compile_definitions(${target} PRIVATE ASIO_HAS_CO_AWAIT)
    list(APPEND explored ${target})
  endforeach()
  foreach(policy RANGE 4)
    add_test(NAME Explored.asio_server_${policy} COMMAND lockstep-cli explore $<TARGET_FILE:explored-asio-server>
      --seed 1 --schedules 300 --jobs 1 -- ${policy})
  endforeach()
  add_test(NAME Explored.asio_pool COMMAND lockstep-cli explore $<TARGET_FILE:explored-asio-pool>
    --seed 1 --schedules 1000 --jobs 1)
  target_compile_definitions(explored-server-fixed PRIVATE FIXED)
  set_target_properties(explored-server-fixed PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  foreach(target ${explored})
    target_link_libraries(${target} PRIVATE lockstep::explore)
    target_compile_options(${target} PRIVATE -O0)
  endforeach()
  target_compile_options(explored-blocks PRIVATE -O1)
  target_link_libraries(explore-hidden-locks PRIVATE early-library absl::synchronization PkgConfig::glib)
  lockstep_add_tests(explored-library-tests SOURCES ${library_tests} LINKS lockstep lockstep::explore)
  # It takes minutes to compile and search, so only `./run test --full` builds it.
  set_target_properties(explored-library-tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF EXCLUDE_FROM_ALL ON)
  lockstep_add_tests(explore-tests SLOW -Full* FULL Full* LINKS lockstep_check lockstep_process
    SOURCES explore/tests/generated_test.cpp explore/tests/outside_test.cpp explore/tests/reports_test.cpp explore/tests/services_test.cpp
      explore/tests/explore_test.cpp explore/tests/verdicts_test.cpp explore/tests/exhaustive_test.cpp explore/tests/models_test.cpp
      explore/tests/gating_test.cpp explore/tests/prefixes_test.cpp)
  add_dependencies(explore-tests lockstep-cli native-calls ${explored})
  add_test(NAME Explored.builds COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/repository/packaging/builds.sh ${PROJECT_BINARY_DIR})
  set_tests_properties(Explored.builds PROPERTIES ${properties})
  target_compile_definitions(explore-tests PRIVATE LOCKSTEP_NEED_REAL_THREADS="${need_real_threads}")
  foreach(program scenarios narrow_races)
    lockstep_add_explored(explored-${program} ${program} lockstep)
    add_test(NAME Explored.${program} COMMAND lockstep-cli explore $<TARGET_FILE:explored-${program}>
      --memory sc --seed 1 --schedules 20000 --jobs 1)
    set_tests_properties(Explored.${program} PROPERTIES ${properties})
  endforeach()
endif()

add_subdirectory(${PROJECT_SOURCE_DIR}/src/faults/mutants mutants)
lockstep_add_tests(mutant-tests LINKS lockstep_mutants
  SOURCES library/mutant_main.cpp library/mutant_survey.cpp library/shared_library.cpp ${library_tests}
    ${resource_tests})
target_compile_options(mutant-tests PRIVATE -Og -DLOCKSTEP_CHAIN_LENGTH=10000)
set_target_properties(mutant-tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF EXCLUDE_FROM_ALL ON)
lockstep_add_tests(sanitized-mutant-tests LINKS lockstep_mutants
  SOURCES library/mutant_main.cpp library/mutant_survey.cpp ${library_tests})
lockstep_add_tests(sanitized-mutant-service-tests LINKS lockstep_mutants
  SOURCES library/mutant_main.cpp library/mutant_survey.cpp ${service_tests} ${contract_tests})
foreach(target sanitized-mutant-tests sanitized-mutant-service-tests)
  target_compile_options(${target} PRIVATE -fsanitize=address -DLOCKSTEP_CHAIN_LENGTH=10000 -DASIO_HAS_CO_AWAIT)
  target_link_options(${target} PRIVATE -fsanitize=address)
  set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF EXCLUDE_FROM_ALL ON)
endforeach()
# What the later checks of a mutant run. They take minutes to compile, so CI does without them.
add_custom_target(mutant-programs DEPENDS mutant-tests sanitized-mutant-tests sanitized-mutant-service-tests)
if(TARGET lockstep-paths-mutants)
  add_dependencies(mutant-programs lockstep-paths-mutants)
endif()
target_compile_definitions(lockstep-mutants PRIVATE LOCKSTEP_NEED_REAL_THREADS="${need_real_threads}")
if(TARGET lockstep_explore)
  lockstep_add_tests(explored-mutant-tests SOURCES library/mutant_survey.cpp ${library_tests}
    LINKS lockstep_mutants lockstep::explore)
  foreach(program scenarios narrow_races)
    lockstep_add_explored(explored-mutant-${program} ${program} lockstep_mutants)
  endforeach()
  foreach(target explored-mutant-tests explored-mutant-scenarios explored-mutant-narrow_races)
    set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF EXCLUDE_FROM_ALL ON)
    add_dependencies(mutant-programs ${target})
  endforeach()
endif()

add_test(NAME Toolchains COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/repository/packaging/toolchains.sh)
add_test(NAME Packaging COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/repository/packaging/test.sh ${PROJECT_BINARY_DIR})
add_test(NAME Mistakes COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/repository/packaging/mistakes.sh)
set_tests_properties(Packaging Toolchains Mistakes PROPERTIES ${properties})
foreach(platform libc++ x86-32 aarch64 windows)
  add_test(NAME FullPlatforms.${platform}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/repository/packaging/platforms.sh ${platform} ${library_tests})
  set_tests_properties(FullPlatforms.${platform} PROPERTIES ${properties} TIMEOUT 1800 LABELS full)
endforeach()
foreach(use newest conan)
  add_test(NAME FullConda.${use} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/repository/packaging/conda.sh ${use})
  set_tests_properties(FullConda.${use} PROPERTIES ${properties} TIMEOUT 3600 LABELS full SKIP_RETURN_CODE 77)
endforeach()
if(TARGET lockstep_explore)
  add_test(NAME FullProjects COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/explore/projects.sh ${PROJECT_BINARY_DIR})
  add_test(NAME FullSuites COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/explore/suites.sh ${PROJECT_BINARY_DIR})
  set_tests_properties(FullProjects FullSuites PROPERTIES ${properties} TIMEOUT 7200 LABELS full RUN_SERIAL ON)
endif()
add_subdirectory(${PROJECT_SOURCE_DIR}/docs/examples examples)

# Writes the part of docs/model.md that comes from the model, and checks it.
add_executable(model-page pool/model_page.cpp)
target_link_libraries(model-page PRIVATE lockstep_check)
add_test(NAME Docs.TheModelsPageMatchesTheModel COMMAND model-page --check)
set_tests_properties(Docs.TheModelsPageMatchesTheModel PROPERTIES ${properties})

add_test(NAME Mutants COMMAND lockstep-cli bugs --mutants --checker-only --filter "executor.hpp: word"
  --sample 24 --seed 1)
add_test(NAME FullMutants COMMAND lockstep-cli bugs --mutants --verdict-only)
add_test(NAME FullEdits COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/repository/packaging/edits.sh)
set_tests_properties(Mutants FullMutants FullEdits PROPERTIES ${properties} PROCESSORS 2)
set_tests_properties(FullMutants FullEdits PROPERTIES LABELS full TIMEOUT 7200)
# Users may start it in any folder.
set_tests_properties(FullMutants PROPERTIES WORKING_DIRECTORY ${PROJECT_BINARY_DIR})

if(LOCKSTEP_BUILD_BENCH)
  add_test(NAME Bench.RunsEveryPool COMMAND lockstep-cli bench --filter 100us-tasks/|100us-tasks@.*lockstep|for-10us/|cancel-100k --repetitions 1)
  set_tests_properties(Bench.RunsEveryPool PROPERTIES ${properties})
endif()

if(LOCKSTEP_BUILD_PROOF)
  add_test(NAME Prove COMMAND lockstep-cli prove)
  add_test(NAME FullProve COMMAND lockstep-cli prove --full)
  set_tests_properties(Prove FullProve PROPERTIES ${properties} PROCESSORS 2)
  set_tests_properties(FullProve PROPERTIES LABELS full TIMEOUT 3600)
endif()
