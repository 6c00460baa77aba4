assay_part(sim
  SOURCES access_log.cpp aligned_sums.cpp architecture.cpp async_copies.cpp attempts.cpp
          block_order.cpp footprint.cpp foreign_log.cpp machine.cpp memory.cpp memory_foreign.cpp
          memory_launches.cpp memory_races.cpp memory_transfers.cpp memory_warps.cpp
          parallel_blocks.cpp race_notes.cpp race_screen.cpp races.cpp sync_graph.cpp
          tensor_cores.cpp tensor_map.cpp timeline.cpp undo_log.cpp warp_access.cpp
          zeroed_array.cpp
          ir/accesses.cpp ir/arithmetic.cpp ir/fragments.cpp ir/interpreter.cpp ir/meetings.cpp
          ir/registers.cpp ir/values.cpp
          ptx/block.cpp ptx/block_memory.cpp ptx/block_sample.cpp ptx/cluster.cpp
          ptx/cluster_gate.cpp ptx/collectives.cpp ptx/control_flow.cpp ptx/decode.cpp
          ptx/flags.cpp ptx/formula.cpp ptx/fusion.cpp ptx/grid.cpp ptx/launch.cpp
          ptx/library_idioms.cpp ptx/mbarrier.cpp ptx/printing.cpp ptx/product_registers.cpp
          ptx/reader.cpp ptx/reductions.cpp ptx/register_sharing.cpp ptx/requirements.cpp
          ptx/rounding.cpp ptx/shared_layout.cpp ptx/symbols.cpp ptx/transfer.cpp ptx/visitors.cpp
          ptx/wait_loops.cpp ptx/warp.cpp
          ptx/warp_accesses.cpp ptx/warp_bulk_copies.cpp ptx/warp_matrices.cpp
          ptx/warp_mbarriers.cpp ptx/warp_meetings.cpp ptx/warp_printing.cpp ptx/warp_products.cpp
          ptx/warp_registers.cpp ptx/warpgroup.cpp
          ptx/rules/accesses.cpp ptx/rules/bits.cpp ptx/rules/clusters.cpp
          ptx/rules/comparisons.cpp ptx/rules/control.cpp ptx/rules/conversions.cpp
          ptx/rules/copies.cpp ptx/rules/floats.cpp ptx/rules/integers.cpp ptx/rules/matrices.cpp
          ptx/rules/matrix_forms.cpp ptx/rules/mbarriers.cpp ptx/rules/packed_conversions.cpp
          ptx/rules/reals.cpp ptx/rules/threads.cpp ptx/rules/warpgroups.cpp ptx/rules/wmma.cpp
  USES assay_kernel assay_ptx)
# Nothing reads errno or the floating-point flags, and loops that must set them do not vectorise.
# These options have to follow the common ones.
add_library(assay_sim_options INTERFACE)
target_compile_options(assay_sim_options INTERFACE -fno-math-errno -fno-trapping-math)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # GCC otherwise copies a 32-byte vector in halves, and the next load of the whole has to wait.
  target_compile_options(assay_sim_options INTERFACE -mtune=skylake-avx512)
endif()
target_link_libraries(assay_sim PRIVATE $<BUILD_INTERFACE:assay_sim_options>)
assay_tests(sim
  SOURCES findings_test.cpp instruction_forms.cpp instructions_test.cpp parallel_test.cpp
          ptx_findings_test.cpp ptx_kernels_test.cpp ptx_matrices_test.cpp
          ptx_order_test.cpp ptx_races_test.cpp ptx_support.cpp ptx_text_test.cpp
          shadow_test.cpp async_test.cpp cluster_test.cpp copy_forms.cpp generations_test.cpp
          product_forms.cpp tile_instructions_test.cpp tile_operands.cpp warpgroup_test.cpp
  USES assay_device)
