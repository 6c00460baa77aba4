assay_part(lower
  SOURCES assemble.cpp callees.cpp catalog_match.cpp conversion.cpp expression.cpp fold_constants.cpp fusion.cpp
          kernels.cpp lower.cpp routine.cpp site.cpp support.cpp
  USES assay_catalog assay_tensor
  PRIVATE assay_device)
assay_tests(lower SOURCES plan_test.cpp results_test.cpp USES assay_lower)
