assay_part(oracle
  SOURCES allowed.cpp elementwise.cpp histogram.cpp norms.cpp oracle.cpp softmax.cpp sums.cpp
  USES assay_base
  PRIVATE Eigen3::Eigen)
assay_tests(oracle SOURCES judge_test.cpp mpfr_test.cpp USES assay_oracle PkgConfig::MPFR)
