assay_part(base
  SOURCES dtype.cpp files.cpp finding.cpp hash.cpp host_tensor.cpp npy.cpp npy_header.cpp op.cpp
          op_table.cpp parallel.cpp scalar.cpp spawn.cpp text.cpp
  USES fmt::fmt
  PRIVATE assay::xxhash TBB::tbb)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  target_compile_definitions(assay_base PRIVATE ASSAY_PLAIN_THREADS)
endif()
assay_tests(base SOURCES base_test.cpp npy_test.cpp USES assay_base)
