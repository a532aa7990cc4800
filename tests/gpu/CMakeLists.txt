# The GPU targets and the OpenCL device, and the language suite and random programs on both GPUs.

add_library(interpreted_gpu STATIC EXCLUDE_FROM_ALL interpreted_gpu.c)
target_link_libraries(interpreted_gpu PUBLIC test_support)

treadle_test_program(test_gpu_launch test_gpu_launch.c)
treadle_test(test_gpu_launch COMMAND test_gpu_launch)

set(under_oclgrind "${CMAKE_CURRENT_SOURCE_DIR}/under-oclgrind")

treadle_test_program(test_schedules test_schedules.c)
target_link_libraries(test_schedules PRIVATE interpreted_gpu)
treadle_device_tests(test_schedules COMMAND test_schedules <DEVICE>
  DEVICES interpreted-opencl interpreted-cuda)
treadle_device_tests(test_schedules COMMAND test_schedules <DEVICE> DEVICES opencl cuda
  LABELS unsanitized)
treadle_test(test_schedules_oclgrind LABELS unsanitized
  COMMAND "${under_oclgrind}" $<TARGET_FILE:test_schedules> opencl)

treadle_test_program(test_opencl_device test_opencl_device.c)
treadle_test(test_opencl_device COMMAND test_opencl_device)
treadle_test(test_opencl_without_driver COMMAND test_opencl_device --without-driver)
find_path(OPENCL_INCLUDE_DIR CL/cl.h)
if(OPENCL_INCLUDE_DIR)
  target_sources(test_opencl_device PRIVATE opencl_declarations.c)
  target_include_directories(test_opencl_device SYSTEM PRIVATE "${OPENCL_INCLUDE_DIR}")
endif()

treadle_test_program(test_generated_code test_generated_code.c)
treadle_cuda_test(test_generated_code COMMAND test_generated_code)
if(cuda_toolkit_found)
  target_sources(test_generated_code PRIVATE nvrtc_declarations.c)
  target_include_directories(test_generated_code SYSTEM PRIVATE "${CUDA_INCLUDE_DIR}")
endif()
