assay_part(app
  SOURCES backend_set.cpp check_and_time.cpp emit.cpp eval.cpp exhaustive.cpp
          findings.cpp given.cpp history_commands.cpp inspect.cpp known_findings.cpp matching.cpp mutate.cpp
          output_guard.cpp outputs.cpp own_tuning.cpp provenance.cpp recheck.cpp recorder.cpp replay.cpp tune.cpp validate.cpp
          workload.cpp
          campaign/agenda.cpp campaign/campaign.cpp campaign/crew.cpp campaign/job.cpp
          campaign/job_server.cpp campaign/scoreboard.cpp
          cli/colour.cpp cli/dispatch.cpp cli/examples.cpp cli/mistakes.cpp cli/parse.cpp
          compare/benchmark_program.cpp compare/compare.cpp compare/operands.cpp
          embedding/added_kernels.cpp embedding/conforms.cpp embedding/entry_point.cpp
          embedding/function_subject.cpp
          gate/at_size.cpp gate/before_running.cpp gate/gate.cpp gate/timing.cpp gate/unchecked.cpp
          pipeline/checking.cpp pipeline/pipeline.cpp pipeline/timing.cpp
  USES assay_bench assay_reports
  PRIVATE assay_codegen assay_sim CLI11::CLI11 nlohmann_json::nlohmann_json)
target_include_directories(assay_app PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
# No case spends its time here, and optimising it further takes minutes.
target_compile_options(assay_app PRIVATE -O1)
set_source_files_properties(cli/parse.cpp PROPERTIES
  COMPILE_DEFINITIONS ASSAY_VERSION="${PROJECT_VERSION}")

add_executable(assay main.cpp)
target_link_libraries(assay PRIVATE assay_app assay_options)

assay_tests(app
  SOURCES agenda_test.cpp campaign_test.cpp command_line_test.cpp compare_test.cpp conforms_test.cpp
          cuda_sources_test.cpp findings_test.cpp help_test.cpp main.cpp
          mutate_test.cpp programs_test.cpp speed_test.cpp stored_files_test.cpp
          validate_cuda_test.cpp validate_sim_test.cpp validate_test.cpp
  USES assay_app nlohmann_json::nlohmann_json)
if(ASSAY_TESTS)
  target_compile_definitions(assay_app_tests PRIVATE ASSAY_EXAMPLES="${PROJECT_SOURCE_DIR}/examples")
  add_executable(assay_added_kernels_test tests/added_kernels_test.cpp)
  target_compile_options(assay_added_kernels_test PRIVATE -O0)
  target_link_libraries(assay_added_kernels_test
    PRIVATE assay_app assay_options GTest::gmock_main nlohmann_json::nlohmann_json)
  gtest_discover_tests(assay_added_kernels_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
  add_test(NAME Slurm.RunsTheRecipeOnLoopback
    COMMAND ${PROJECT_SOURCE_DIR}/ci/slurm/test $<TARGET_FILE:assay>)
  set_tests_properties(Slurm.RunsTheRecipeOnLoopback PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endif()
