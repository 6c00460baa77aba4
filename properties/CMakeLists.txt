assay_part(properties
  SOURCES cases/case.cpp cases/case_file.cpp cases/case_source.cpp cases/corner_cases.cpp
          cases/csv.cpp cases/edge_cases.cpp cases/generate.cpp cases/generators.cpp
          cases/json_field.cpp cases/large_cases.cpp cases/placement.cpp cases/precision_cases.cpp cases/recipe.cpp
          cases/sample.cpp cases/shape_list.cpp cases/shrink.cpp cases/stress_cases.cpp cases/sweep_cases.cpp
          cases/traits.cpp
          check/batches.cpp check/diagnosis.cpp check/exhaustive.cpp check/failure.cpp
          check/fault_ids.cpp check/features.cpp check/identity.cpp check/nan_habit.cpp check/pace.cpp check/reach.cpp
          check/run_case.cpp check/runner.cpp check/stages.cpp check/timeout.cpp check/trial.cpp
          check/validation_stages.cpp check/verdict.cpp
          subjects/domain.cpp subjects/op_reference.cpp subjects/promises.cpp subjects/reference.cpp
          subjects/subject.cpp subjects/usage.cpp
          subjects/callable/function_subject.cpp
          subjects/catalog/catalog_domain.cpp subjects/catalog/catalog_metadata.cpp
          subjects/catalog/catalog_subject.cpp subjects/catalog/maths_subject.cpp
          subjects/manifest/arguments.cpp subjects/manifest/buffer_table.cpp
          subjects/manifest/constraints.cpp subjects/manifest/expression.cpp
          subjects/manifest/first_manifest.cpp
          subjects/manifest/manifest.cpp subjects/manifest/manifest_domain.cpp
          subjects/manifest/manifest_subject.cpp subjects/manifest/read_domain.cpp
          subjects/manifest/setting.cpp subjects/manifest/source.cpp subjects/manifest/starter.cpp
          subjects/program/axis_edits.cpp subjects/program/draft.cpp subjects/program/program_op.cpp
          subjects/program/program_reference.cpp subjects/program/program_subject.cpp
          subjects/program/proposals.cpp subjects/program/random_programs.cpp
          subjects/program/shrink_program.cpp subjects/program/specimen.cpp
          subjects/program/survey.cpp
  USES assay_catalog assay_cudart assay_device assay_lower assay_oracle
  PRIVATE nlohmann_json::nlohmann_json rapidcheck tomlplusplus::tomlplusplus)
# Debian's RapidCheck goes into a shared library only if that exports none of it, not even what
# its headers define here.
set_target_properties(assay_properties PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_link_options(assay_properties INTERFACE LINKER:--exclude-libs,librapidcheck.a)

# This is a library of its own because it needs LLVM, and checking a kernel does not.
assay_part(mutation COLD
  SOURCES mutation/dataflow.cpp mutation/excuses.cpp mutation/mutants.cpp mutation/mutations.cpp
          mutation/usual_practice.cpp
  USES assay_properties
  PRIVATE assay_codegen rapidcheck)

assay_tests(properties
  SOURCES broken_families_test.cpp broken_kernels_test.cpp case_file_test.cpp
          generated_ptx_test.cpp generators_test.cpp manifest_test.cpp special_cases_test.cpp
          planted_faults_test.cpp random_programs_test.cpp rewrites_test.cpp
          exhaustive_test.cpp host_code_test.cpp fast_variants_test.cpp pace_test.cpp
  USES assay_codegen assay_mutation nlohmann_json::nlohmann_json)

# Some files use the namespace `tensor`, after which the kernel IR's headers cannot be read for the
# first time. The first file of each whole target includes those.
set_target_properties(assay_properties PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
if(ASSAY_TESTS)
  set_target_properties(assay_properties_tests PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
endif()

include(tests/parsers/Parsers.cmake)
if(ASSAY_TESTS)
  include(tests/formulas/Formulas.cmake)
  include(tests/shared_library/SharedLibrary.cmake)
endif()
