# lockstep_shipped is the library as it ships. lockstep_bugs is one generated copy of it, with a
# run-time switch for each entry. Both define check::switch_on.
add_library(lockstep_shipped STATIC no_bugs.cpp)
target_link_libraries(lockstep_shipped PUBLIC lockstep)

add_executable(lockstep-plant)
lockstep_add_unoptimised(lockstep-plant plant.cpp)
target_link_libraries(lockstep-plant PRIVATE lockstep_check)

set(catalogue ${PROJECT_SOURCE_DIR}/proptests/bugs)
file(GLOB entries CONFIGURE_DEPENDS ${catalogue}/*.json ${catalogue}/harmless/*.json
     ${catalogue}/alarms/*.json)
lockstep_add_copy(lockstep_bugs switch.cpp COMMAND lockstep-plant ${catalogue} DEPENDS ${entries}
  COMMENT "Planting the catalogue's bugs in a copy of the library")
