include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_DATADIR}/cmake/lockstep)
install(TARGETS lockstep EXPORT lockstep)
install(DIRECTORY src/lockstep DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})

if(TARGET lockstep_sim)
  install(TARGETS lockstep_sim EXPORT lockstep-sim)
  install(EXPORT lockstep-sim NAMESPACE lockstep:: FILE lockstep-sim-targets.cmake
          DESTINATION ${package_folder})
  get_target_property(boost_library Boost::context LOCATION)
  get_filename_component(boost_folder ${boost_library} DIRECTORY)
  install(DIRECTORY src/engine/kernel src/engine/sim DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/lockstep
          FILES_MATCHING PATTERN "*.hpp")
endif()

if(TARGET lockstep_model_test)
  install(TARGETS lockstep_model_test EXPORT lockstep-model-test)
  install(EXPORT lockstep-model-test NAMESPACE lockstep:: FILE lockstep-model-test-targets.cmake
          DESTINATION ${package_folder})
  install(DIRECTORY src/engine/model_test/include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endif()

if(TARGET lockstep_explore)
  install(TARGETS lockstep_explore EXPORT lockstep-explore)
  install(EXPORT lockstep-explore NAMESPACE lockstep:: FILE lockstep-explore-targets.cmake
          DESTINATION ${package_folder})
  install(PROGRAMS ${PROJECT_BINARY_DIR}/bin/lockstep-cc ${PROJECT_BINARY_DIR}/bin/lockstep-c++ DESTINATION bin)
  install(FILES src/explore/instrument.specs DESTINATION share/lockstep)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/share/lockstep/include DESTINATION share/lockstep)
  file(RELATIVE_PATH LOCKSTEP_PREFIX_FROM_LIBDIR /prefix/${CMAKE_INSTALL_LIBDIR} /prefix)
  configure_file(cmake/lockstep-explore.pc.in lockstep-explore.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/lockstep-explore.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()

if(LOCKSTEP_BUILD_TOOLS)
  install(DIRECTORY proptests/bugs DESTINATION share/lockstep FILES_MATCHING PATTERN "*.json")
  install(DIRECTORY spec DESTINATION share/lockstep USE_SOURCE_PERMISSIONS)
  install(DIRECTORY src/lockstep/ DESTINATION share/lockstep/source)
endif()

install(EXPORT lockstep NAMESPACE lockstep:: FILE lockstep-targets.cmake
        DESTINATION ${package_folder})
write_basic_package_version_file(lockstep-config-version.cmake COMPATIBILITY SameMajorVersion
                                 ARCH_INDEPENDENT)
configure_file(cmake/lockstep-config.cmake.in lockstep-config.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/lockstep-config.cmake
              ${PROJECT_BINARY_DIR}/lockstep-config-version.cmake
        DESTINATION ${package_folder})

# Relative to the file itself, so that an archive works wherever it is unpacked.
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/lockstep.pc.in lockstep.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/lockstep.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  include(CPack)
endif()
