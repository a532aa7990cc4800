# The libFuzzer targets. scripts/fuzz links and runs them; other builds only compile them.

foreach(name IN ITEMS fuzz_source fuzz_npy)
  if(TREADLE_SANITIZE MATCHES fuzzer-no-link)
    treadle_test_program(${name} ${name}.c)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT ${name}.c)
    target_link_libraries(${name} PRIVATE test_settings)
  endif()
endforeach()
