assay_part(oracle
  SOURCES allowed.cpp custom_call.cpp elementwise.cpp error_grid.cpp histogram.cpp maths.cpp norms.cpp offenders.cpp
          oracle.cpp program.cpp program_definition.cpp program_judge.cpp softmax.cpp sums.cpp
          bounds/arithmetic.cpp bounds/bounds.cpp bounds/bounds_tensor.cpp bounds/definitions.cpp
          bounds/elementwise.cpp bounds/indexing.cpp bounds/matmul.cpp bounds/reductions.cpp
          bounds/summation.cpp
  USES assay_base assay_tensor
  PRIVATE Eigen3::Eigen)
assay_tests(oracle
  SOURCES bounds_test.cpp judge_test.cpp mpfr_test.cpp program_test.cpp
  USES assay_oracle assay::mpfr)
if(ASSAY_TESTS)
  add_test(NAME Oracle.AgreesWithNumPy
           COMMAND ${ASSAY_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/tests/numpy_test.py $<TARGET_FILE:assay>)
endif()
