assay_part(runtime
  SOURCES cpu_device.cpp device.cpp device_backend.cpp device_sampling.cpp fenced_layout.cpp
          host_macros.cpp host_memory.cpp kernel_signature.cpp library_function.cpp make_artifact.cpp
          module_kernels.cpp nvcc.cpp nvrtc.cpp nvrtc_library.cpp recording_device.cpp user_code.cpp
          worker/channel.cpp worker/link.cpp worker/process.cpp worker/serve.cpp
          worker/worker_device.cpp function_device.cpp
  USES assay_kernel
  PRIVATE assay_codegen assay_ptx assay::ffi ${CMAKE_DL_LIBS})
if(ASSAY_HAS_CUDA)
  target_sources(assay_runtime PRIVATE cuda_context.cpp cuda_device.cpp cuda_driver.cpp cuda_kernel.cpp)
  target_include_directories(assay_runtime SYSTEM PRIVATE ${ASSAY_CUDA_INCLUDE})
else()
  target_sources(assay_runtime PRIVATE cuda_absent.cpp)
endif()

assay_tests(runtime
  SOURCES device_test.cpp every_backend.cpp lanewise_test.cpp matrices_test.cpp
          nvrtc_library_test.cpp threads_test.cpp worker_test.cpp
  USES assay_catalog assay_runtime assay_sim)
if(ASSAY_TESTS AND ASSAY_HAS_CUDA)
  target_sources(assay_runtime_tests PRIVATE tests/cuda_device_test.cpp)
  target_include_directories(assay_runtime_tests SYSTEM PRIVATE ${ASSAY_CUDA_INCLUDE})
endif()
