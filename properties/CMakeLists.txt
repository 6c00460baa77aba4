assay_part(properties
  SOURCES case.cpp case_file.cpp case_source.cpp catalog_subject.cpp check.cpp generators.cpp
          recipe.cpp shrink.cpp subject.cpp trial.cpp
  USES assay_catalog assay_oracle
  PRIVATE nlohmann_json::nlohmann_json rapidcheck)
#T
