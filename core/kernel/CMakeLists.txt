assay_part(kernel
  SOURCES artifact.cpp builder.cpp entry.cpp for_each.cpp ir.cpp launch.cpp plan.cpp print.cpp
          program.cpp schedule.cpp type_rules.cpp value.cpp verify.cpp
  USES assay_base)
assay_tests(kernel SOURCES kernel_test.cpp USES assay_kernel)
