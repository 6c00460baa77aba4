assay_part(base
  SOURCES dtype.cpp files.cpp finding.cpp hash.cpp host_tensor.cpp npy.cpp npy_header.cpp op.cpp
          op_table.cpp parallel.cpp scalar.cpp
  USES fmt::fmt
  PRIVATE PkgConfig::XXHASH TBB::tbb)
#T assay_tests(base SOURCES npy_test.cpp op_test.cpp USES assay_base)
