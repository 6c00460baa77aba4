assay_part(properties
  SOURCES case.cpp case_file.cpp case_source.cpp catalog_subject.cpp check.cpp generators.cpp
          recipe.cpp shrink.cpp subject.cpp trial.cpp
  USES assay_catalog assay_oracle
  PRIVATE nlohmann_json::nlohmann_json rapidcheck)

assay_tests(properties
  SOURCES broken_kernels_test.cpp case_file_test.cpp generators_test.cpp rewrites_test.cpp
  USES assay_properties assay_runtime nlohmann_json::nlohmann_json)
