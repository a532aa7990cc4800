# Random programs, on each CPU variant and on the reference device: a minute in all.

file(GLOB sources CONFIGURE_DEPENDS *.c)
treadle_test_program(differential ${sources})

treadle_test(differential_cpu LABELS unsanitized
  COMMAND differential --seed 1 --seconds 50 cpu:avx512 cpu:avx2 cpu:sse4 cpu:neon)
treadle_test(differential_checked COMMAND differential --seed 1000000 --seconds 10 --check cpu)
