assay_part(bench COLD
  SOURCES baselines.cpp ceiling.cpp fastest_knobs.cpp peer.cpp rotation.cpp stopwatch.cpp timer.cpp
          tuner.cpp tuning_file.cpp
  USES assay_properties assay_device
  PRIVATE benchmark::benchmark nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

if(ASSAY_PEERS)
  add_subdirectory(peers)
endif()

if(ASSAY_TESTS)
  add_executable(assay_program_scaling program_scaling.cpp)
  target_link_libraries(assay_program_scaling PRIVATE assay_lower assay_options benchmark::benchmark)
  add_executable(assay_oracle_speed oracle_speed.cpp)
  target_link_libraries(assay_oracle_speed PRIVATE assay_oracle assay_options benchmark::benchmark)
  add_subdirectory(simulator)
  add_executable(assay_calibration_workloads calibration/workloads.cpp)
  target_link_libraries(assay_calibration_workloads PRIVATE assay_options benchmark::benchmark)
endif()

assay_tests(bench SOURCES timer_test.cpp tuning_file_test.cpp USES assay_bench)
