# libtreadle_mpi, which is built where MPI is installed. It sees only the public API.

option(TREADLE_MPI "Build libtreadle_mpi, if MPI is installed" ON)
if(TREADLE_MPI)
  find_package(MPI 3 QUIET COMPONENTS C)
endif()
if(NOT TREADLE_MPI OR NOT MPI_C_FOUND)
  message(STATUS "libtreadle_mpi is left out, because MPI is missing or TREADLE_MPI is off")
  return()
endif()

file(GLOB mpi_sources CONFIGURE_DEPENDS src/mpi/*.c)
add_library(treadle_mpi SHARED ${mpi_sources})
add_library(treadle::mpi ALIAS treadle_mpi)
target_link_libraries(treadle_mpi
  PUBLIC treadle $<BUILD_INTERFACE:MPI::MPI_C> PRIVATE Threads::Threads m)
# It stays mapped after dlclose, because MPI calls back into it to free communicators.
target_link_options(treadle_mpi PRIVATE
  "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map" LINKER:-z,nodelete)
set_target_properties(treadle_mpi PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} EXPORT_NAME mpi
  INSTALL_RPATH "$ORIGIN")
add_dependencies(programs treadle_mpi)
install(TARGETS treadle_mpi EXPORT treadle)
