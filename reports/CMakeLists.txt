assay_part(reports COLD
  SOURCES comparison.cpp coverage.cpp dates.cpp escape.cpp finding_record.cpp gate.cpp
          google_benchmark_reader.cpp google_benchmark_syntax.cpp google_benchmark_writer.cpp
          json.cpp junit.cpp markdown.cpp mutants.cpp phrases.cpp report.cpp table.cpp text.cpp
          history/across_runs.cpp history/database.cpp history/history.cpp history/overview.cpp
          history/schema.cpp history/trends.cpp
          page/coverage.cpp page/findings.cpp page/matrix.cpp page/page.cpp page/summary.cpp
          page/trends.cpp
          statistics/change_points.cpp statistics/drift.cpp statistics/shift.cpp
  USES assay_base
  PRIVATE nlohmann_json::nlohmann_json
          # CMake 4 renamed it.
          $<IF:$<TARGET_EXISTS:SQLite3::SQLite3>,SQLite3::SQLite3,SQLite::SQLite3>)

file(READ page/page.css page_style)
file(READ page/page.js page_script)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/page.css page/page.js)
configure_file(page/page_assets.h.in page_assets.h @ONLY)
find_path(ASSAY_BOOST_MATH boost/math/distributions/students_t.hpp REQUIRED)
target_include_directories(assay_reports SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${ASSAY_BOOST_MATH})

assay_tests(reports
  SOURCES comparison_test.cpp formats_test.cpp google_benchmark_test.cpp history_test.cpp
          report_test.cpp statistics_test.cpp
  USES assay_reports)
if(ASSAY_TESTS)
  add_test(NAME Page.WorksInChromium
    COMMAND ${ASSAY_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/tests/page_test.py $<TARGET_FILE:assay>)
  set_tests_properties(Page.WorksInChromium PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endif()
