assay_part(oracle
  SOURCES dataflow.cpp evaluate.cpp formula.cpp leeway.cpp oracle.cpp
          bounds/arithmetic.cpp bounds/bounds.cpp bounds/bounds_tensor.cpp bounds/functions.cpp
          bounds/tile.cpp
          judge/error_grid.cpp judge/error_pattern.cpp judge/judge.cpp judge/noise.cpp
          judge/noise_limits.cpp judge/offenders.cpp judge/output_noise.cpp judge/sharpness.cpp
          judge/unshare.cpp
          ops/conversion.cpp ops/elementwise.cpp ops/indexing.cpp ops/matmul.cpp ops/quantizing.cpp
          ops/ranking.cpp ops/reductions.cpp ops/rounding.cpp ops/summation.cpp
          rules/activations.cpp rules/cross_entropy.cpp rules/histogram.cpp rules/norms.cpp
          rules/softmax.cpp
  USES assay_base assay_tensor
  PRIVATE Eigen3::Eigen)
assay_tests(oracle
  SOURCES bounds_test.cpp judge_test.cpp leeway_test.cpp mpfr_test.cpp noise_test.cpp program_test.cpp
  USES assay_oracle assay::mpfr Eigen3::Eigen)
if(ASSAY_TESTS)
  add_test(NAME Oracle.AgreesWithNumPy
           COMMAND ${ASSAY_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/tests/numpy_test.py $<TARGET_FILE:assay>)
endif()
