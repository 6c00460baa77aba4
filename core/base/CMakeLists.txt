assay_part(base
  SOURCES buffer.cpp dtype.cpp finding.cpp host_tensor.cpp npy.cpp npy_header.cpp op.cpp
          op_table.cpp scalar.cpp
          util/files.cpp util/hash.cpp util/parallel.cpp util/spawn.cpp util/text.cpp
  USES fmt::fmt
  PRIVATE assay::xxhash TBB::tbb)
find_path(ASSAY_UTFCPP utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
target_include_directories(assay_base SYSTEM PRIVATE ${ASSAY_UTFCPP})
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  target_compile_definitions(assay_base PRIVATE ASSAY_PLAIN_THREADS)
endif()
assay_tests(base SOURCES base_test.cpp dtype_test.cpp npy_test.cpp USES assay_base)
