cmake_minimum_required(VERSION 3.22)
project(treadle VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
  -ffp-contract=off)
add_compile_definitions(_GNU_SOURCE)

find_package(Threads REQUIRED)
find_path(LLVM_C_INCLUDE_DIR llvm-c/Core.h HINTS /usr/lib/llvm-19/include REQUIRED)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER library_sources EXCLUDE REGEX "/src/(cli|mpi)/")
file(GLOB_RECURSE hashed_sources CONFIGURE_DEPENDS src/*.c src/*.h src/*.tdl)
add_custom_command(OUTPUT embedded.c
  COMMAND "${CMAKE_COMMAND}" "-DSOURCE_DIR=${PROJECT_SOURCE_DIR}/src" -DOUTPUT=embedded.c
    -P "${PROJECT_SOURCE_DIR}/cmake/embed.cmake"
  DEPENDS cmake/embed.cmake ${hashed_sources} VERBATIM)

add_library(treadle_internals STATIC ${library_sources} embedded.c)
target_include_directories(treadle_internals PUBLIC include src)
target_include_directories(treadle_internals SYSTEM PUBLIC "${LLVM_C_INCLUDE_DIR}")
target_link_libraries(treadle_internals PUBLIC Threads::Threads m ${CMAKE_DL_LIBS})

enable_testing()
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS tests/test_*.c)
foreach(source IN LISTS test_sources)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(${name} "${source}")
  target_link_libraries(${name} PRIVATE treadle_internals cmocka)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
