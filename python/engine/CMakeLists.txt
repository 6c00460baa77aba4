find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(assay_engine NB_SUPPRESS_WARNINGS NOMINSIZE NOSTRIP
  builds.cpp cost_model.cpp gpu.cpp listed_domain.cpp module.cpp python_harness.cpp
  python_subject.cpp records.cpp request.cpp simulation.cpp traced_reference.cpp)
target_link_libraries(assay_engine PRIVATE assay_app assay_options)
# Other modules in the process may hold other builds of the same libraries.
target_link_options(assay_engine PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed
  LINKER:--disable-new-dtags)
set_target_properties(assay_engine PROPERTIES OUTPUT_NAME _engine
  INSTALL_RPATH "$ORIGIN/${ASSAY_PRIVATE_DIR}")
install(TARGETS assay_engine LIBRARY DESTINATION . COMPONENT python)
file(GLOB licence ${nanobind_DIR}/../../nanobind-*.dist-info/licenses/LICENSE)
install(FILES ${licence} DESTINATION ${CMAKE_INSTALL_DOCDIR}/licences RENAME nanobind.txt
        COMPONENT python)
