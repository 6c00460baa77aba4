assay_part(sim
  SOURCES arithmetic.cpp block_order.cpp interpreter.cpp machine.cpp memory.cpp races.cpp
          registers.cpp simulator.cpp sync_graph.cpp timeline.cpp zeroed_array.cpp
  USES assay_kernel)
assay_tests(sim SOURCES findings_test.cpp USES assay_sim)
