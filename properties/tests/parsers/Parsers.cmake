# The parsers' harnesses: as seeded tests, and under ASSAY_FUZZERS as libFuzzer programs.

option(ASSAY_FUZZERS "Instrument everything, and add the parsers' fuzzers; needs Clang" OFF)
set(source_dir ASSAY_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

assay_tests(parsers
  SOURCES parsers/case_harness.cpp parsers/expression_harness.cpp parsers/harness.cpp
          parsers/mutation_test.cpp parsers/npy_harness.cpp parsers/ptx_harness.cpp
          parsers/ptx_limits_test.cpp parsers/tensor_harness.cpp
  USES assay_properties assay_sim)
if(ASSAY_TESTS)
  set_target_properties(assay_parsers_tests PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
  target_compile_definitions(assay_parsers_tests PRIVATE ${source_dir})
endif()

if(NOT ASSAY_FUZZERS)
  return()
endif()

set(sanitizers address,undefined)
target_compile_options(assay_options INTERFACE
  -fsanitize=fuzzer-no-link,${sanitizers} -fno-sanitize=vptr -fno-sanitize-recover=all
  -D_GLIBCXX_ASSERTIONS)

# assay_fuzzer(NAME SOURCES ... USES ...). Reading an input neither runs nor judges a kernel. So a
# fuzzer takes single files of the parts that do, whose calls of LLVM, the oracle and the rest stay
# unresolved: making one is a crash like any other.
function(assay_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 fuzzer "" "" "SOURCES;USES")
  list(TRANSFORM fuzzer_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${fuzzer_SOURCES} tests/parsers/${name}_harness.cpp
                 tests/parsers/harness.cpp tests/parsers/libfuzzer.cpp)
  target_compile_definitions(fuzz_${name} PRIVATE ASSAY_HARNESS=${name}_harness ${source_dir})
  target_link_libraries(fuzz_${name} PRIVATE ${fuzzer_USES} assay_options)
  target_link_options(fuzz_${name} PRIVATE
    -fsanitize=fuzzer,${sanitizers} -no-pie LINKER:--unresolved-symbols=ignore-in-object-files)
endfunction()

file(GLOB ptx_rules RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/core/sim/ptx/rules/*.cpp)
assay_fuzzer(npy USES assay_base)
assay_fuzzer(tensor USES assay_tensor)
assay_fuzzer(expression SOURCES properties/subjects/manifest/expression.cpp USES assay_base)
assay_fuzzer(ptx
  SOURCES core/sim/ptx/control_flow.cpp core/sim/ptx/decode.cpp core/sim/ptx/flags.cpp
          core/sim/ptx/formula.cpp core/sim/ptx/fusion.cpp core/sim/ptx/reader.cpp
          core/sim/ptx/rounding.cpp core/sim/ptx/shared_layout.cpp core/sim/ptx/symbols.cpp
          ${ptx_rules}
          core/device/toolkit/kernel_signature.cpp core/device/toolkit/module_kernels.cpp
  USES assay_ptx)
assay_fuzzer(case
  SOURCES core/lower/callees.cpp properties/cases/case.cpp properties/cases/case_file.cpp
          properties/cases/json_field.cpp properties/cases/recipe.cpp properties/cases/sample.cpp
          properties/subjects/domain.cpp properties/subjects/op_reference.cpp
          properties/subjects/reference.cpp properties/subjects/subject.cpp
          properties/subjects/usage.cpp properties/subjects/catalog/catalog_domain.cpp
          properties/subjects/catalog/catalog_subject.cpp properties/subjects/program/program_op.cpp
          properties/subjects/program/program_reference.cpp
          properties/subjects/program/program_subject.cpp properties/subjects/program/survey.cpp
  USES assay_catalog assay_tensor nlohmann_json::nlohmann_json)
