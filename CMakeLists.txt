cmake_minimum_required(VERSION 3.25)
# LLVM's package configuration probes for its own dependencies with a C compiler.
project(assay VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Checks tensor kernels against an oracle, then times them")

option(ASSAY_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(ASSAY_INSTALL "Make the rules to install and package" ${PROJECT_IS_TOP_LEVEL})
option(ASSAY_PEERS "Build the peers whose libraries are present" ${PROJECT_IS_TOP_LEVEL})
option(ASSAY_CUDA "Use the CUDA toolkit when it is present" ON)
option(ASSAY_MODULE "Build the Python module, as pip does" OFF)
option(ASSAY_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
elseif(NOT CMAKE_BUILD_TYPE)
  # The choice is the enclosing project's, but the oracle is too slow without optimisation.
  string(APPEND CMAKE_CXX_FLAGS " ${CMAKE_CXX_FLAGS_RELEASE}")
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# So that the libraries can go into a shared one, such as a Python module.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# The peers lie beside the programs.
set(CMAKE_BUILD_RPATH $ORIGIN)

# Most of a file's time goes on the libraries' headers, so each part is compiled as one unit.
# A batch size of 6 makes a first build slower, and one after an edit faster.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
if(NOT DEFINED CMAKE_UNITY_BUILD_BATCH_SIZE)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
endif()

include(GNUInstallDirs)
# All that is installed and is not for people to name.
set(ASSAY_PRIVATE_DIR ${CMAKE_INSTALL_LIBDIR}/assay)

include(cmake/Dependencies.cmake)
include(cmake/Toolkit.cmake)
include(cmake/Parts.cmake)

foreach(part core/base core/kernel core/catalog core/ptx core/sim core/device core/cudart
             core/codegen core/tensor core/lower oracle properties bench reports app)
  add_subdirectory(${part})
endforeach()

if(ASSAY_MODULE)
  add_subdirectory(python/engine)
endif()

include(cmake/Library.cmake)
if(ASSAY_INSTALL)
  include(cmake/Install.cmake)
endif()
