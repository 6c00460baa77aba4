assay_part(catalog
  SOURCES catalog.cpp elementwise.cpp histogram.cpp normalization.cpp operands.cpp reduce.cpp
          row.cpp selection.cpp target.cpp
  USES assay_kernel)
#T assay_tests(catalog SOURCES catalog_test.cpp USES assay_catalog)
