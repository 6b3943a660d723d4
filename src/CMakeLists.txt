# The checker. docs/architecture.md says which of these folders may include which.
add_library(lockstep_check STATIC
  support/input_error.cpp support/numbers.cpp support/text_file.cpp
  check/scenario/generator.cpp check/scenario/scenario.cpp check/scenario/smaller.cpp check/scenario/token.cpp
  check/scenario/validate.cpp
  check/table/nodes.cpp check/table/read.cpp
  check/judge/coverage.cpp check/judge/follower.cpp check/judge/judge.cpp check/judge/keep_alive.cpp check/judge/monitor.cpp
  check/judge/table_move.cpp check/judge/timer_judge.cpp
  check/run/replay.cpp check/run/search.cpp check/run/shrink.cpp
  faults/catalogue/source_text.cpp)
lockstep_join_sources(lockstep_check)
# These call `simulate`, which not every program has.
set_source_files_properties(check/run/replay.cpp check/run/search.cpp check/run/shrink.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
lockstep_add_unoptimised(lockstep_check support/completeness.cpp support/json_input.cpp support/json.cpp
  check/scenario/read_files.cpp check/scenario/write_files.cpp support/junit.cpp support/page.cpp check/report/report.cpp
  faults/catalogue/catalogue.cpp)
target_include_directories(lockstep_check PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(lockstep_check PUBLIC
  lockstep_sim fmt::fmt nlohmann_json::nlohmann_json rapidcheck)

# Makes NAME.inc, which holds the file's text as a string literal.
function(lockstep_embed name file)
  file(READ ${file} text)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "R\"embedded(@text@)embedded\"" @ONLY)
endfunction()
lockstep_embed(page ${CMAKE_CURRENT_SOURCE_DIR}/support/page.html)
lockstep_embed(algorithm ${PROJECT_SOURCE_DIR}/spec/algorithm.md)
lockstep_embed(extensions ${PROJECT_SOURCE_DIR}/spec/extensions.md)
target_include_directories(lockstep_check PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

lockstep_add_both(simulate check/run/simulate.cpp check/run/allocations.cpp)

add_library(lockstep_process STATIC support/child.cpp)
target_link_libraries(lockstep_process PUBLIC lockstep)

add_subdirectory(faults/catalogue)
add_subdirectory(cli)
add_subdirectory(conform)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  find_library(LOCKSTEP_LIBDW dw)
  find_library(LOCKSTEP_ZYDIS Zydis)
  if(LOCKSTEP_LIBDW AND LOCKSTEP_ZYDIS)
    add_subdirectory(explore)
  else()
    message(WARNING "explore is left out, since it needs libdw from elfutils, and Zydis 4")
  endif()
endif()
