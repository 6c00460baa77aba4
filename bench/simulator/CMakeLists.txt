add_executable(assay_sim_speed simulate.cpp speed.cpp workloads.cpp)
set_source_files_properties(workloads.cpp PROPERTIES COMPILE_OPTIONS -fno-tree-vectorize)
target_compile_definitions(assay_sim_speed PRIVATE
  ASSAY_KERNEL_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/")
target_link_libraries(assay_sim_speed PRIVATE assay_options assay_device benchmark::benchmark)
