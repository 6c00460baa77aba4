# assay_peer(NAME [LEVEL x86-64-vN] LIBRARIES...): a module for `--peers` to load. Of those with a
# level, the loader takes the highest that the processor has.
function(assay_peer name)
  cmake_parse_arguments(PARSE_ARGV 1 peer "" LEVEL "")
  set(target assay_peer_${name}${peer_LEVEL})
  set(folder "")
  if(peer_LEVEL)
    set(folder glibc-hwcaps/${peer_LEVEL})
  endif()
  add_library(${target} MODULE ${name}.cpp)
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME assay_peer_${name} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder}
    CXX_VISIBILITY_PRESET hidden INSTALL_RPATH_USE_LINK_PATH ON)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE ${peer_UNPARSED_ARGUMENTS})
  add_dependencies(assay_bench ${target})
  if(ASSAY_INSTALL)
    install(TARGETS ${target} DESTINATION ${ASSAY_PRIVATE_DIR}/peers/${folder} COMPONENT program)
  endif()
endfunction()

# As fast as its users would build it, whatever assay's own build type. The other libraries choose
# their code for the processor when they run.
set(eigen_options -O3 -ffp-contract=fast -DNDEBUG)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  foreach(level x86-64-v3 x86-64-v4)
    assay_peer(eigen LEVEL ${level} Eigen3::Eigen)
    target_compile_options(assay_peer_eigen${level} PRIVATE ${eigen_options} -march=${level})
  endforeach()
else()
  assay_peer(eigen Eigen3::Eigen)
  target_compile_options(assay_peer_eigen PRIVATE ${eigen_options})
endif()

# Debian's package configuration for oneDNN asks for OpenCL, which the CPU does not need.
find_path(ASSAY_DNNL_INCLUDE dnnl.hpp)
find_library(ASSAY_DNNL dnnl)
find_package(OpenMP QUIET COMPONENTS CXX)
if(ASSAY_DNNL_INCLUDE AND ASSAY_DNNL AND OpenMP_CXX_FOUND)
  assay_peer(onednn ${ASSAY_DNNL} ${OpenMP_CXX_LIBRARIES})
  target_include_directories(assay_peer_onednn SYSTEM PRIVATE ${ASSAY_DNNL_INCLUDE})
endif()

find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(OPENBLAS QUIET IMPORTED_TARGET openblas)
endif()
if(OPENBLAS_FOUND)
  assay_peer(openblas PkgConfig::OPENBLAS)
endif()

if(ASSAY_HAS_CUDA)
  find_package(CUDAToolkit QUIET)
endif()
if(TARGET CUDA::cublas)
  assay_peer(cublas CUDA::cublas)
endif()
if(CUDAToolkit_NVCC_EXECUTABLE)
  # CUB picks its tuning when it is compiled, so it needs the architectures that it will meet.
  set(ASSAY_CUB_ARCHITECTURES 75 90 CACHE STRING "Compute capabilities to build the CUB peer for")
  list(TRANSFORM ASSAY_CUB_ARCHITECTURES REPLACE ".+" "-gencode=arch=compute_\\0,code=compute_\\0"
    OUTPUT_VARIABLE architectures)
  set(module ${PROJECT_BINARY_DIR}/assay_peer_cub.so)
  add_custom_command(OUTPUT ${module} DEPENDS cub.cu module.h VERBATIM
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++17 -O3 ${architectures} -shared
            -Xcompiler=-fPIC,-fvisibility=hidden -I${PROJECT_SOURCE_DIR}
            ${CMAKE_CURRENT_SOURCE_DIR}/cub.cu -o ${module})
  add_custom_target(assay_peer_cub DEPENDS ${module})
  add_dependencies(assay_bench assay_peer_cub)
  if(ASSAY_INSTALL)
    install(PROGRAMS ${module} DESTINATION ${ASSAY_PRIVATE_DIR}/peers COMPONENT program)
  endif()
endif()
