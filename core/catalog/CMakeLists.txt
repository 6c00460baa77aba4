assay_part(catalog
  SOURCES catalog.cpp elementwise.cpp histogram.cpp indexing.cpp matmul.cpp normalization.cpp
          operands.cpp reduce.cpp row.cpp row_reduction.cpp row_schedules.cpp selection.cpp
          target.cpp transpose.cpp
  USES assay_kernel)
assay_tests(catalog SOURCES catalog_test.cpp known_values_test.cpp USES assay_catalog)
