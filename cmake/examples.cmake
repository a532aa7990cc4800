# Each folder examples/NAME with C files becomes the program examples/NAME in the build folder.
# EXAMPLE_DIR tells it where its .tdl files are. A NAME that ends in _mpi needs MPI.

file(GLOB example_sources CONFIGURE_DEPENDS examples/*/*.c)
if(NOT TARGET treadle_mpi)
  list(FILTER example_sources EXCLUDE REGEX "_mpi/[^/]*$")
endif()
foreach(source IN LISTS example_sources)
  get_filename_component(folder "${source}" DIRECTORY)
  get_filename_component(name "${folder}" NAME)
  if(NOT TARGET example_${name})
    add_executable(example_${name})
    target_link_libraries(example_${name} PRIVATE treadle m)
    target_compile_definitions(example_${name} PRIVATE "EXAMPLE_DIR=\"${folder}\"")
    set_target_properties(example_${name} PROPERTIES
      OUTPUT_NAME ${name}
      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/examples")
    if(name MATCHES "_mpi$")
      target_link_libraries(example_${name} PRIVATE treadle_mpi)
    endif()
    add_dependencies(programs example_${name})
  endif()
  target_sources(example_${name} PRIVATE "${source}")
endforeach()
