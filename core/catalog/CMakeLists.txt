# A new file in families/ joins the catalog with no edit here.
file(GLOB family_files CONFIGURE_DEPENDS families/*.cpp)
foreach(file IN LISTS family_files)
  cmake_path(GET file STEM name)
  string(APPEND family_declarations "std::vector<Family> ${name}_families();\n")
  string(APPEND family_calls "${name}_families(), ")
endforeach()
configure_file(families.h.in generated/core/catalog/families.h @ONLY)

assay_part(catalog
  SOURCES catalog.cpp family_table.cpp held_row.cpp operands.cpp pointwise.cpp reduce.cpp reread_row.cpp
          row.cpp row_schedules.cpp selection.cpp split_row.cpp target.cpp
          matmul/packed.cpp matmul/pipeline.cpp matmul/pipelined.cpp matmul/plain.cpp
          matmul/tensor_cores.cpp
          ${family_files}
  USES assay_kernel)
target_include_directories(assay_catalog SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
assay_tests(catalog SOURCES catalog_test.cpp known_values_test.cpp USES assay_catalog)
