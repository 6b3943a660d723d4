add_library(lockstep_check STATIC
  catalogue.cpp coverage.cpp generator.cpp html.cpp input_error.cpp json_input.cpp json_output.cpp
  ledger.cpp monitor.cpp read_files.cpp report.cpp scenario.cpp search.cpp shrink.cpp smaller.cpp
  token.cpp validate.cpp write_files.cpp)
target_include_directories(lockstep_check PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(lockstep_check PUBLIC
  lockstep_sim fmt::fmt nlohmann_json::nlohmann_json rapidcheck)

set(page ${CMAKE_CURRENT_SOURCE_DIR}/page.html)
file(READ ${page} page_text)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
file(CONFIGURE OUTPUT page.inc CONTENT "R\"page(@page_text@)page\"" @ONLY)
target_include_directories(lockstep_check PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

lockstep_add_both(simulate simulate.cpp)
