# Each test of lazy arrays runs on every device.
add_library(array_test_helpers STATIC EXCLUDE_FROM_ALL fixture.c twin.c)
target_link_libraries(array_test_helpers PUBLIC test_support)

if(TREADLE_REAL_GPU)
  set(share TREADLE_TEST_ALL=1)
endif()

file(GLOB programs CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS programs)
  get_filename_component(name "${source}" NAME_WE)
  treadle_test_program(${name} "${source}")
  target_link_libraries(${name} PRIVATE array_test_helpers)
  if(name MATCHES thread)
    treadle_device_tests(${name} COMMAND ${name} DEVICES cpu LABELS threads)
  else()
    treadle_device_tests(${name} COMMAND ${name} ENVIRONMENT ${share})
  endif()
endforeach()
