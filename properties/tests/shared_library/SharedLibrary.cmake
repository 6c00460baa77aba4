# Shows that the checks work from a shared library with no LLVM, in a program that is not assay.

add_library(assay_test_library MODULE tests/shared_library/library.cpp)
target_link_libraries(assay_test_library PRIVATE assay_properties assay_options)
target_link_options(assay_test_library PRIVATE LINKER:--no-undefined)

add_executable(assay_test_worker tests/shared_library/worker.cpp)
target_link_libraries(assay_test_worker PRIVATE assay_device assay_options)

add_executable(assay_test_host tests/shared_library/host.cpp)
target_link_libraries(assay_test_host PRIVATE ${CMAKE_DL_LIBS} assay_options)

add_test(NAME SharedLibrary.ChecksKernelsWithNoLlvm
  COMMAND ${CMAKE_CURRENT_LIST_DIR}/run $<TARGET_FILE:assay_test_host>
          $<TARGET_FILE:assay_test_library> $<TARGET_FILE:assay_test_worker>)
