# The libraries whose place the stand-in takes. It has the calls of only the first few. The others
# are here so that a program which uses one is told which call is lacking.
set(replaced_libraries
  libcudart.so.12 libcudart.so.13 libcuda.so.1 libcublas.so.12 libcublas.so.13
  libcublasLt.so.12 libcublasLt.so.13 libcudnn.so.9 libcufft.so.11 libcufft.so.12 libcurand.so.10
  libcusolver.so.11 libcusolver.so.12 libcusparse.so.12 libnccl.so.2)

assay_part(cudart
  SOURCES build.cpp debug_file.cpp fatbin.cpp glue.cpp host_functions.cpp host_process.cpp
          module.cpp padding.cpp runtime.cpp runtime_callbacks.cpp runtime_copies.cpp
          runtime_graphs.cpp runtime_launches.cpp runtime_memory.cpp runtime_races.cpp
          runtime_streams.cpp runtime_threads.cpp runtime_unwritten.cpp runtime_watches.cpp
          source_lines.cpp stand_in.cpp stream_order.cpp work_log.cpp wrappers.cpp
  USES assay_device
  PRIVATE assay::dw assay::elf assay::lz4 assay::zstd ${CMAKE_DL_LIBS})
list(JOIN replaced_libraries " " replaced_names)
target_compile_definitions(assay_cudart PRIVATE ASSAY_REPLACED_LIBRARIES="${replaced_names}")
add_dependencies(assay_cudart assay_stand_in)
assay_tests(cudart SOURCES cudart_test.cpp USES assay_cudart)

# The stand-in goes into other people's programs. So it shows them nothing but NVIDIA's interface,
# and needs no library but the C one.
set(with_streams library/copies.cpp library/launches.cpp library/ordering.cpp)
add_library(assay_stand_in_per_thread OBJECT ${with_streams})
target_compile_definitions(assay_stand_in_per_thread PRIVATE ASSAY_PER_THREAD)
add_library(assay_stand_in SHARED ${with_streams}
  library/allocations.cpp library/atomics.cpp library/callbacks.cpp library/calls.cpp
  library/connection.cpp library/cublas.cpp library/device.cpp library/entry_points.cpp
  library/errors.cpp library/files.cpp library/heap.cpp library/host_memory.cpp
  library/kernels.cpp library/loads.cpp library/modules.cpp library/recording.cpp
  library/streams.cpp library/tensor_maps.cpp library/threads.cpp
  ../device/worker/channel.cpp)
target_link_libraries(assay_stand_in PRIVATE assay_stand_in_per_thread ${CMAKE_DL_LIBS})
foreach(target assay_stand_in assay_stand_in_per_thread)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE assay_options fmt::fmt-header-only)
  target_compile_options(${target} PRIVATE -O1 -fno-sanitize=all)
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden)
  # clang-tidy looks for its settings beside the file that includes the others.
  configure_file(library/.clang-tidy CMakeFiles/${target}.dir/.clang-tidy COPYONLY)
endforeach()
# A program asks each library for a version of its own name. A symbol with no version serves any.
list(JOIN replaced_libraries " {};\n" versions)
file(CONFIGURE OUTPUT versions.map CONTENT "assay { local: _Z*; };\n@versions@ {};\n" @ONLY)
target_link_options(assay_stand_in PRIVATE -static-libstdc++ -static-libgcc -fno-sanitize=all
  LINKER:--exclude-libs,ALL LINKER:-Bsymbolic LINKER:--no-undefined
  LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/versions.map)
set_target_properties(assay_stand_in PROPERTIES OUTPUT_NAME assay_cudart)
if(ASSAY_INSTALL)
  install(TARGETS assay_stand_in LIBRARY DESTINATION ${ASSAY_PRIVATE_DIR} COMPONENT program)
endif()
