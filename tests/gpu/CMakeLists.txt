# The GPU targets and the OpenCL device, and the language suite and random programs on both GPUs.

add_library(interpreted_gpu STATIC EXCLUDE_FROM_ALL interpreted_gpu.c)
target_link_libraries(interpreted_gpu PUBLIC test_support)

treadle_test_program(test_gpu_launch test_gpu_launch.c)
treadle_test(test_gpu_launch COMMAND test_gpu_launch)
