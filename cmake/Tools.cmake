# What the commands share. They find one another and their data relative to their own file, so the
# build tree is laid out like an installed one.
foreach(package fmt CLI11 nlohmann_json rapidcheck)
  find_package(${package} QUIET)
  if(NOT ${package}_FOUND)
    message(FATAL_ERROR "The lockstep command needs ${package}. Install it (./run check does), "
      "or configure with -DLOCKSTEP_BUILD_TOOLS=OFF -DLOCKSTEP_BUILD_SIM=OFF for the library alone.")
  endif()
endforeach()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(data ${PROJECT_BINARY_DIR}/share/lockstep)
file(MAKE_DIRECTORY ${data})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/proptests/bugs ${data}/bugs SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/spec ${data}/spec SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/lockstep ${data}/source SYMBOLIC)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/lockstep ${PROJECT_BINARY_DIR}/include/lockstep SYMBOLIC)

# Builds `sources` twice, as the object libraries NAME_shipped and NAME_bugs: with the headers that
# ship, and with the catalogue's generated copy of them.
function(lockstep_add_both name)
  foreach(variant shipped bugs)
    add_library(${name}_${variant} OBJECT ${ARGN})
    # First, so that its headers are the ones found.
    target_link_libraries(${name}_${variant} PUBLIC lockstep_${variant} lockstep_check)
  endforeach()
  # Editors and clang-tidy should see each source once.
  set_target_properties(${name}_bugs PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

# A library NAME whose headers are a changed copy of ours. COMMAND is also given the library's folder
# and the copy's, and writes the headers and the one file `source` there.
function(lockstep_add_copy name source)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "COMMENT" "COMMAND;DEPENDS")
  set(copy ${CMAKE_CURRENT_BINARY_DIR}/copy)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src
       ${PROJECT_SOURCE_DIR}/src/lockstep/*.hpp)
  list(TRANSFORM headers PREPEND ${PROJECT_SOURCE_DIR}/src/ OUTPUT_VARIABLE originals)
  list(TRANSFORM headers PREPEND ${copy}/ OUTPUT_VARIABLE copies)
  list(GET arg_COMMAND 0 generator)
  add_custom_command(OUTPUT ${copy}/${source} ${copies}
    COMMAND ${arg_COMMAND} ${PROJECT_SOURCE_DIR}/src/lockstep ${copy}
    DEPENDS ${generator} ${arg_DEPENDS} ${originals} COMMENT ${arg_COMMENT})
  add_library(${name} STATIC ${copy}/${source} ${copies})
  target_include_directories(${name} PUBLIC ${copy})
  target_link_libraries(${name} PUBLIC lockstep)
endfunction()

# Gives `target` sources that run once or spend their time waiting, where optimising only slows the
# build. They are compiled as one file.
function(lockstep_add_unoptimised target)
  set(part ${target}_unoptimised)
  add_library(${part} OBJECT ${ARGN})
  lockstep_join_sources(${part})
  foreach(property INCLUDE_DIRECTORIES COMPILE_DEFINITIONS)
    set_property(TARGET ${part} PROPERTY ${property} $<TARGET_PROPERTY:${target},${property}>)
  endforeach()
  target_compile_options(${part} PRIVATE -O0)
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${part}>)
endfunction()

function(lockstep_add_command name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE lockstep_main)
  if(LOCKSTEP_INSTALL)
    install(TARGETS ${name} DESTINATION bin)
  endif()
endfunction()
