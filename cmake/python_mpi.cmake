# treadle._mpi, the compiled half of treadle.mpi. It is built and shipped with the package.

add_library(treadle_python_mpi MODULE python/mpi_extension/module.c)
target_include_directories(treadle_python_mpi SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
target_link_libraries(treadle_python_mpi PRIVATE treadle_mpi)
set_target_properties(treadle_python_mpi PROPERTIES
  PREFIX "" OUTPUT_NAME _mpi SUFFIX .abi3.so
  LIBRARY_OUTPUT_DIRECTORY "${package_folder}"
  INSTALL_RPATH "$ORIGIN")
add_dependencies(treadle_python treadle_python_mpi)

if(SKBUILD)
  install(TARGETS treadle_python_mpi LIBRARY DESTINATION treadle COMPONENT python)
  # The file is copied as it was built, so it must not hold the build folder's search path.
  set_target_properties(treadle_mpi PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
  install(FILES $<TARGET_FILE:treadle_mpi> DESTINATION treadle COMPONENT python
    RENAME libtreadle_mpi.so.${PROJECT_VERSION_MAJOR})
endif()
