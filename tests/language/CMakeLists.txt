# The language suite: the cases on each device, and what must be tested from C.

file(GLOB runner_sources CONFIGURE_DEPENDS runner/*.c)
treadle_test_program(language_suite ${runner_sources})

treadle_test(language_reference COMMAND language_suite reference)
treadle_test(language_cpu COMMAND language_suite cpu)
treadle_test(language_checked COMMAND language_suite --check cpu LABELS unsanitized)
treadle_test(language_avx2 COMMAND language_suite cpu:avx2 LABELS unsanitized)
treadle_test(language_sse4 COMMAND language_suite cpu:sse4 LABELS unsanitized)
treadle_test(language_neon_compiles COMMAND language_suite --compile neon cpu LABELS unsanitized)

file(GLOB programs CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS programs)
  get_filename_component(name "${source}" NAME_WE)
  treadle_test_program(${name} "${source}")
  treadle_test(${name} COMMAND ${name})
endforeach()
