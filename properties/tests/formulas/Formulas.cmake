# Trials of the oracle against a model of a kernel. They are optimised, unlike the other tests, and
# take their size from the command line. CI runs a few.
set(folder ${CMAKE_CURRENT_LIST_DIR})
add_library(assay_model_kernel OBJECT ${folder}/model_kernel.cpp)
target_link_libraries(assay_model_kernel PUBLIC assay_properties assay_options)
add_executable(assay_right_rewrites ${folder}/right_rewrites.cpp ${folder}/rewriter.cpp)
target_link_libraries(assay_right_rewrites PRIVATE assay_model_kernel rapidcheck)
add_executable(assay_planted_formulas ${folder}/planted_formulas.cpp)
target_link_libraries(assay_planted_formulas PRIVATE assay_model_kernel)

add_test(NAME Formulas.RightRewritesRaiseNoAlarm COMMAND assay_right_rewrites 2000)
add_test(NAME Formulas.PlantedFaultsAreCaught COMMAND assay_planted_formulas 64)
