assay_part(tensor
  SOURCES call_binding.cpp composite.cpp demand.cpp emitter.cpp fingerprint.cpp layer.cpp lexer.cpp merge_repeats.cpp
          operation.cpp parse.cpp parse_calls.cpp parse_expressions.cpp part.cpp print.cpp program.cpp
          rewrite.cpp simplify_zeros.cpp type.cpp type_rules.cpp unroll_scans.cpp
          composites/layers.cpp composites/positions.cpp composites/windows.cpp
  USES assay_base)
assay_tests(tensor
  SOURCES fingerprint_test.cpp layers_test.cpp program_test.cpp text_test.cpp
  USES assay_tensor)
