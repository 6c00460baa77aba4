assay_part(reports
  SOURCES coverage.cpp gate.cpp json.cpp mutants.cpp report.cpp table.cpp text.cpp
  USES assay_base
  PRIVATE nlohmann_json::nlohmann_json)
assay_tests(reports SOURCES report_test.cpp USES assay_reports)
