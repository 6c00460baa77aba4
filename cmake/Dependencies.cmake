find_package(CLI11 REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(TBB REQUIRED)
find_package(benchmark REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(rapidcheck REQUIRED)
find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19)
find_package(PkgConfig REQUIRED)
pkg_check_modules(SLEEF REQUIRED IMPORTED_TARGET sleef)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)

# Static, so that the binary runs on a machine without LLVM.
llvm_map_components_to_libnames(llvm_libraries
  bitreader linker native nvptxcodegen nvptxdesc nvptxinfo orcjit passes)
add_library(assay_llvm INTERFACE)
target_include_directories(assay_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(assay_llvm INTERFACE ${llvm_libraries})

# Only files are taken from the toolkit. The driver is opened at run time.
if(ASSAY_CUDA)
  find_program(ASSAY_PTXAS ptxas HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH
               PATHS /usr/local/cuda PATH_SUFFIXES bin)
  set(cuda_roots ${CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH})
  if(ASSAY_PTXAS)
    file(REAL_PATH ${ASSAY_PTXAS} ptxas_path)
    list(APPEND cuda_roots ${ptxas_path}/../..)
  endif()
  find_path(ASSAY_CUDA_INCLUDE cuda.h HINTS ${cuda_roots} PATH_SUFFIXES include)
  find_file(ASSAY_LIBDEVICE libdevice.10.bc HINTS ${cuda_roots}
            PATHS /usr/lib/nvidia-cuda-toolkit PATH_SUFFIXES nvvm/libdevice libdevice)
endif()
if(ASSAY_CUDA AND ASSAY_CUDA_INCLUDE AND ASSAY_LIBDEVICE)
  set(ASSAY_HAS_CUDA ON)
else()
  set(ASSAY_HAS_CUDA OFF)
  message(STATUS "No CUDA toolkit: the cuda back end is off")
endif()

if(ASSAY_TESTS)
  find_package(GTest REQUIRED)
  pkg_check_modules(MPFR REQUIRED IMPORTED_TARGET mpfr)
endif()
