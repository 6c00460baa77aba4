assay_part(app COLD
  SOURCES campaign/campaign.cpp campaign/job.cpp campaign/job_pool.cpp campaign/job_server.cpp
          campaign/scheduler.cpp campaign/scoreboard.cpp
          cli/colour.cpp cli/dispatch.cpp cli/examples.cpp cli/mistakes.cpp cli/parse.cpp
          commands/check_and_time.cpp commands/emit.cpp commands/eval.cpp commands/exhaustive.cpp
          commands/history_commands.cpp commands/init.cpp commands/inspect.cpp commands/mutate.cpp
          commands/replay.cpp commands/sanitize.cpp commands/tune.cpp
          commands/validate.cpp commands/validate_timing.cpp
          commands/compare/benchmark_program.cpp commands/compare/compare.cpp
          commands/compare/operands.cpp
          commands/pipeline/checking.cpp commands/pipeline/pipeline.cpp commands/pipeline/timing.cpp
          embedding/added_kernels.cpp embedding/conforms.cpp embedding/entry_point.cpp
          results/check_results.cpp results/findings.cpp results/known_findings.cpp
          results/output_guard.cpp results/outputs.cpp results/provenance.cpp results/recheck.cpp
          results/recorder.cpp
          workload/device_set.cpp workload/given.cpp workload/matching.cpp workload/own_tuning.cpp
          workload/workload.cpp
  USES assay_bench assay_reports
  PRIVATE assay_codegen assay_mutation CLI11::CLI11 nlohmann_json::nlohmann_json)
target_include_directories(assay_app PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
# So that a program which only checks its own functions, or the Python module, takes no more of
# this library, and no LLVM.
set_source_files_properties(embedding/conforms.cpp results/known_findings.cpp results/provenance.cpp
  workload/matching.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(cli/parse.cpp PROPERTIES
  COMPILE_DEFINITIONS ASSAY_VERSION="${PROJECT_VERSION}")

add_executable(assay main.cpp)
target_link_libraries(assay PRIVATE assay_app assay_options)

assay_tests(app
  SOURCES buffers_test.cpp campaign_test.cpp command_line_test.cpp compare_test.cpp conforms_test.cpp
          cuda_sources_test.cpp earned_pass_test.cpp findings_test.cpp help_test.cpp main.cpp
          mutate_test.cpp programs_test.cpp references_test.cpp sanitize_test.cpp scheduler_test.cpp
          speed_test.cpp stored_files_test.cpp
          validate_cuda_test.cpp validate_sim_test.cpp validate_test.cpp
  USES assay_app nlohmann_json::nlohmann_json)
if(ASSAY_TESTS)
  target_compile_definitions(assay_app_tests PRIVATE ASSAY_EXAMPLES="${PROJECT_SOURCE_DIR}/examples"
    ASSAY_TEST_PROGRAMS="${CMAKE_CURRENT_SOURCE_DIR}/tests/programs")
  add_executable(assay_added_kernels_test tests/added_kernels_test.cpp)
  target_compile_options(assay_added_kernels_test PRIVATE -O0)
  target_link_libraries(assay_added_kernels_test
    PRIVATE assay_app assay_options GTest::gmock_main nlohmann_json::nlohmann_json)
  gtest_discover_tests(assay_added_kernels_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
  add_test(NAME Slurm.RunsTheRecipeOnLoopback
    COMMAND ${PROJECT_SOURCE_DIR}/ci/slurm/test $<TARGET_FILE:assay>)
  set_tests_properties(Slurm.RunsTheRecipeOnLoopback PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endif()
