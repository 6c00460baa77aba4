assay_part(bench
  SOURCES ceiling.cpp fastest_knobs.cpp peer.cpp rotation.cpp stopwatch.cpp timer.cpp
  USES assay_properties assay_runtime
  PRIVATE benchmark::benchmark ${CMAKE_DL_LIBS})

if(ASSAY_PEERS)
  add_library(assay_eigen_peer MODULE eigen_kernels.cpp)
  set_target_properties(assay_eigen_peer PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden)
  target_include_directories(assay_eigen_peer PRIVATE ${PROJECT_SOURCE_DIR})
  # As fast as its users would build it, whatever assay's own build type.
  target_compile_options(assay_eigen_peer PRIVATE -O3 -march=native -ffp-contract=fast -DNDEBUG)
  target_link_libraries(assay_eigen_peer PRIVATE Eigen3::Eigen)
  add_dependencies(assay_bench assay_eigen_peer)
endif()

if(ASSAY_TESTS)
  add_executable(assay_program_scaling program_scaling.cpp)
  target_link_libraries(assay_program_scaling PRIVATE assay_lower assay_options benchmark::benchmark)
  add_executable(assay_sim_speed sim_speed.cpp)
  target_link_libraries(assay_sim_speed PRIVATE assay_options assay_runtime assay_sim benchmark::benchmark)
  add_executable(assay_calibration_workloads calibration/workloads.cpp)
  target_link_libraries(assay_calibration_workloads PRIVATE assay_options benchmark::benchmark)
endif()

assay_tests(bench SOURCES timer_test.cpp USES assay_bench)
