assay_part(catalog
  SOURCES catalog.cpp elementwise.cpp histogram.cpp normalization.cpp operands.cpp reduce.cpp
          row.cpp selection.cpp target.cpp
  USES assay_kernel)
assay_tests(catalog SOURCES catalog_test.cpp known_values_test.cpp USES assay_catalog)
