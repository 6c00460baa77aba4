# Static, so that the binary runs on a machine without LLVM.
llvm_map_components_to_libnames(llvm_libraries
  bitreader linker native nvptxcodegen nvptxdesc nvptxinfo orcjit passes)

assay_part(codegen COLD
  SOURCES arithmetic.cpp butterflies.cpp compile.cpp compiler.cpp cpu_lowering.cpp cuda_lowering.cpp
          inline_maths.cpp libdevice.cpp loaded_object.cpp lowering.cpp ptxas_faults.cpp
          warp_matrices.cpp
  USES assay_kernel
  PRIVATE ${llvm_libraries} assay::sleef)
target_include_directories(assay_codegen SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
if(ASSAY_HAS_CUDA)
  set_source_files_properties(libdevice.cpp PROPERTIES
    COMPILE_DEFINITIONS ASSAY_LIBDEVICE="${ASSAY_LIBDEVICE}" OBJECT_DEPENDS ${ASSAY_LIBDEVICE})
endif()

assay_tests(codegen SOURCES ptx_test.cpp USES assay_catalog assay_codegen)
set_source_files_properties(tests/ptx_test.cpp PROPERTIES
  COMPILE_DEFINITIONS ASSAY_PTXAS="${ASSAY_PTXAS}")
