# lockstep_shipped is the library as it ships. lockstep_bugs is one generated copy of it, with a
# run-time switch for each entry. Both define check::switch_on.
add_library(lockstep_shipped STATIC none.cpp)
target_link_libraries(lockstep_shipped PUBLIC lockstep)

add_executable(lockstep-plant plant.cpp)
target_link_libraries(lockstep-plant PRIVATE lockstep_check)

set(copy ${CMAKE_CURRENT_BINARY_DIR}/copy)
file(GLOB entries CONFIGURE_DEPENDS *.json harmless/*.json)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src
     ${PROJECT_SOURCE_DIR}/src/lockstep/*.hpp)
list(TRANSFORM headers PREPEND ${PROJECT_SOURCE_DIR}/src/ OUTPUT_VARIABLE originals)
list(TRANSFORM headers PREPEND ${copy}/ OUTPUT_VARIABLE copies)
add_custom_command(OUTPUT ${copy}/switch.cpp ${copies}
  COMMAND lockstep-plant ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src/lockstep ${copy}
  DEPENDS lockstep-plant ${entries} ${originals}
  COMMENT "Planting the catalogue's bugs in a copy of the library")

add_library(lockstep_bugs STATIC ${copy}/switch.cpp ${copies})
target_include_directories(lockstep_bugs PUBLIC ${copy})
target_link_libraries(lockstep_bugs PUBLIC lockstep)
