# The tests of libtreadle_mpi. They start their ranks on this machine, over shared memory.

if(NOT TARGET treadle_mpi OR NOT MPIEXEC_EXECUTABLE)
  treadle_skipped_test(test_mpi "these tests need MPI and mpiexec")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(test_mpi ${sources})
target_include_directories(test_mpi PRIVATE ..)
target_link_libraries(test_mpi PRIVATE treadle_mpi m)

file(STRINGS environment.txt mpi_environment REGEX "^[A-Z]")
# Open MPI leaks by design, so these tests count Treadle's device memory instead.
set(settings ENVIRONMENT ASAN_OPTIONS=detect_leaks=0 ${mpi_environment}
  "TREADLE_CACHE=${PROJECT_BINARY_DIR}/test-cache/mpi")
set(launch "${MPIEXEC_EXECUTABLE}" ${MPIEXEC_NUMPROC_FLAG})
set(program $<TARGET_FILE:test_mpi>)

treadle_device_tests(test_mpi_on_3 COMMAND ${launch} 3 ${program} DEVICES cuda
  LABELS unsanitized ${settings})
foreach(ranks 1 2 4)
  treadle_test(test_mpi_on_${ranks} COMMAND ${launch} ${ranks} ${program} LABELS unsanitized
    ${settings})
endforeach()
treadle_test(test_mpi_on_3 COMMAND ${launch} 3 ${program} ${settings})

treadle_test(test_mpi_parts COMMAND ${launch} 2 ${program} 70000000 LABELS unsanitized ${settings})
option(TREADLE_HUGE_TESTS "Also test transfers past 2^31 bytes, which takes 8 GB of memory" OFF)
if(TREADLE_HUGE_TESTS)
  treadle_test(test_mpi_huge COMMAND ${launch} 2 ${program} 2200000000 ${settings})
endif()

if(TARGET example_heat_mpi)
  treadle_test(test_mpi_heat
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/heat.sh" $<TARGET_FILE:example_heat_mpi> ${launch}
    ${settings})
endif()
