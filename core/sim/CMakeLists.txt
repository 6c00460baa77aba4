assay_part(sim
  SOURCES arithmetic.cpp interpreter.cpp memory.cpp registers.cpp simulator.cpp timeline.cpp
  USES assay_kernel)
assay_tests(sim SOURCES findings_test.cpp USES assay_sim)
