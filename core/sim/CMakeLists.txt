assay_part(sim
  SOURCES access_log.cpp architecture.cpp async_copies.cpp block_order.cpp footprint.cpp machine.cpp
          memory.cpp memory_launches.cpp memory_races.cpp memory_transfers.cpp
          race_notes.cpp races.cpp sync_graph.cpp tensor_cores.cpp timeline.cpp zeroed_array.cpp
          ir/accesses.cpp ir/arithmetic.cpp ir/interpreter.cpp ir/meetings.cpp ir/registers.cpp
          ir/values.cpp
          ptx/block.cpp ptx/block_memory.cpp ptx/block_sample.cpp ptx/collectives.cpp
          ptx/control_flow.cpp ptx/decode.cpp ptx/flags.cpp ptx/formula.cpp ptx/fusion.cpp
          ptx/grid.cpp ptx/launch.cpp ptx/library_idioms.cpp ptx/printing.cpp ptx/reader.cpp
          ptx/rounding.cpp ptx/shared_layout.cpp ptx/symbols.cpp ptx/warp.cpp ptx/warp_accesses.cpp
          ptx/warp_matrices.cpp ptx/warp_mbarriers.cpp ptx/warp_meetings.cpp ptx/warp_printing.cpp
          ptx/warp_registers.cpp
          ptx/rules/accesses.cpp ptx/rules/bits.cpp ptx/rules/comparisons.cpp ptx/rules/control.cpp
          ptx/rules/conversions.cpp ptx/rules/floats.cpp ptx/rules/integers.cpp
          ptx/rules/matrices.cpp ptx/rules/mbarriers.cpp ptx/rules/reals.cpp ptx/rules/threads.cpp
  USES assay_kernel assay_ptx)
assay_tests(sim
  SOURCES findings_test.cpp instruction_forms.cpp instructions_test.cpp ptx_findings_test.cpp
          ptx_kernels_test.cpp ptx_matrices_test.cpp
          ptx_order_test.cpp ptx_races_test.cpp ptx_support.cpp ptx_text_test.cpp
  USES assay_device)
