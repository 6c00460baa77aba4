assay_part(device
  SOURCES device.cpp fenced_layout.cpp guarded_device.cpp hardware.cpp recording_device.cpp task.cpp
          cpu/cpu_device.cpp cpu/function_device.cpp cpu/host_memory.cpp cpu/library_function.cpp
          sim/simulated_gpu.cpp sim/simulator.cpp sim/variation.cpp
          toolkit/build_cache.cpp toolkit/declarations.cpp toolkit/host_macros.cpp
          toolkit/kernel_signature.cpp toolkit/module_kernels.cpp toolkit/nvcc.cpp
          toolkit/nvcc_driver.cpp toolkit/nvrtc.cpp toolkit/nvrtc_library.cpp
          toolkit/source_numbers.cpp toolkit/user_code.cpp
          worker/channel.cpp worker/link.cpp worker/process.cpp worker/serve.cpp
          worker/worker_device.cpp
  USES assay_kernel assay_sim
  PRIVATE assay_ptx assay::ffi ${CMAKE_DL_LIBS})
if(ASSAY_HAS_CUDA)
  target_sources(assay_device PRIVATE
    cuda/cuda_context.cpp cuda/cuda_device.cpp cuda/cuda_driver.cpp cuda/cuda_kernel.cpp)
  target_include_directories(assay_device SYSTEM PRIVATE ${ASSAY_CUDA_INCLUDE})
else()
  target_sources(assay_device PRIVATE cuda/cuda_absent.cpp)
endif()

assay_tests(device
  SOURCES device_test.cpp every_device.cpp lanewise_test.cpp matrices_test.cpp
          nvrtc_library_test.cpp threads_test.cpp worker_test.cpp
  USES assay_catalog assay_codegen assay_device)
if(ASSAY_TESTS AND ASSAY_HAS_CUDA)
  target_sources(assay_device_tests PRIVATE tests/cuda_device_test.cpp)
  target_include_directories(assay_device_tests SYSTEM PRIVATE ${ASSAY_CUDA_INCLUDE})
endif()
