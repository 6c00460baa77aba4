assay_part(properties
  SOURCES case.cpp case_file.cpp case_source.cpp catalog_subject.cpp check.cpp exhaustive.cpp
          fault_ids.cpp generators.cpp maths_subject.cpp pace.cpp
          identity.cpp json_field.cpp recipe.cpp sample.cpp shrink.cpp subject.cpp timeout.cpp traits.cpp
          specification.cpp trial.cpp usage.cpp
          gate/catalog_metadata.cpp gate/corner_cases.cpp gate/csv.cpp gate/diagnosis.cpp gate/features.cpp
          gate/large_cases.cpp gate/other_contract.cpp gate/placement.cpp gate/shape_list.cpp gate/stress_cases.cpp
          mutation/dataflow.cpp mutation/excuses.cpp mutation/mutants.cpp mutation/mutations.cpp
          mutation/usual_practice.cpp
          outside/arguments.cpp outside/constraints.cpp outside/expression.cpp
          outside/manifest.cpp outside/manifest_domain.cpp outside/outside_subject.cpp
          outside/setting.cpp outside/source.cpp outside/starter.cpp
          programs/axis_edits.cpp programs/draft.cpp programs/program_op.cpp programs/program_subject.cpp
          programs/proposals.cpp programs/random_programs.cpp programs/shrink_program.cpp
          programs/specimen.cpp programs/survey.cpp
  USES assay_catalog assay_lower assay_oracle assay_runtime
  PRIVATE assay_codegen assay_sim nlohmann_json::nlohmann_json rapidcheck tomlplusplus::tomlplusplus)

assay_tests(properties
  SOURCES broken_families_test.cpp broken_kernels_test.cpp case_file_test.cpp
          generated_ptx_test.cpp generators_test.cpp manifest_test.cpp special_cases_test.cpp
          planted_faults_test.cpp random_programs_test.cpp rewrites_test.cpp
          exhaustive_test.cpp fast_variants_test.cpp pace_test.cpp
  USES assay_codegen assay_properties assay_runtime assay_sim nlohmann_json::nlohmann_json)

# Some files use the namespace `tensor`, after which the kernel IR's headers cannot be read for the
# first time. The first file of each whole target includes those.
set_target_properties(assay_properties PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
if(ASSAY_TESTS)
  set_target_properties(assay_properties_tests PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
endif()

include(tests/parsers/Parsers.cmake)
