# The libraries that assay links. This file is installed too, for find_package(assay).

find_package(CLI11 REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(SQLite3 3.35 REQUIRED)
find_package(TBB REQUIRED)
find_package(benchmark REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(rapidcheck REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19)

# assay_find_library(NAME [HEADER]): the target assay::NAME, for libNAME and by default NAME.h.
function(assay_find_library name)
  if(TARGET assay::${name})
    return()
  endif()
  find_path(ASSAY_${name}_INCLUDE NAMES ${ARGN} ${name}.h REQUIRED)
  find_library(ASSAY_${name}_LIBRARY ${name} REQUIRED)
  add_library(assay::${name} UNKNOWN IMPORTED)
  set_target_properties(assay::${name} PROPERTIES
    IMPORTED_LOCATION "${ASSAY_${name}_LIBRARY}" INTERFACE_INCLUDE_DIRECTORIES "${ASSAY_${name}_INCLUDE}")
endfunction()

assay_find_library(dw elfutils/libdw.h)
assay_find_library(elf gelf.h)
assay_find_library(ffi)
assay_find_library(lz4)
assay_find_library(sleef)
assay_find_library(xxhash)
assay_find_library(zstd)
