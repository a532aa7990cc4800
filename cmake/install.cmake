# What `cmake --install` delivers. The installed tree finds its own parts, so it may be moved.

include(CMakePackageConfigHelpers)

install(TARGETS treadle EXPORT treadle)
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

if(TARGET treadle_command)
  file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
  set_target_properties(treadle_command PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
  install(TARGETS treadle_command)
endif()

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/treadle")
install(EXPORT treadle NAMESPACE treadle:: FILE treadle-config.cmake
  DESTINATION "${package_folder}")
write_basic_package_version_file(treadle-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${PROJECT_BINARY_DIR}/treadle-config-version.cmake" DESTINATION "${package_folder}")

file(RELATIVE_PATH lib_to_include
  "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/treadle.pc.in treadle.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/treadle.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
