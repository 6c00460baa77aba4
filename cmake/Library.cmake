# The target assay::assay, which is the same to FetchContent as to find_package.
#
# Its headers are copies. The few internal ones that they need go under assay/detail, so that no
# folder named core enters a user's include path.

set(staged_headers ${PROJECT_BINARY_DIR}/include)
file(GLOB pending RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include/assay/*.h)
set(staged "")
while(pending)
  list(POP_FRONT pending header)
  if(header IN_LIST staged)
    continue()
  endif()
  list(APPEND staged ${header})
  file(READ ${PROJECT_SOURCE_DIR}/${header} text)
  string(REGEX MATCHALL "#include \"core/[^\"]+" includes "${text}")
  list(TRANSFORM includes REPLACE "#include \"" "")
  list(APPEND pending ${includes})

  string(REPLACE "#include \"core/" "#include \"assay/detail/" text "${text}")
  string(REGEX REPLACE "^core/" "include/assay/detail/" copy ${header})
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/${copy} CONTENT "@text@" @ONLY)
endwhile()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${staged})

add_library(assay_library INTERFACE)
add_library(assay::assay ALIAS assay_library)
set_target_properties(assay_library PROPERTIES EXPORT_NAME assay)
target_compile_features(assay_library INTERFACE cxx_std_20)
target_include_directories(assay_library SYSTEM INTERFACE
  $<BUILD_INTERFACE:${staged_headers}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(assay_library INTERFACE $<LINK_ONLY:assay_app>)
# So that a user's own program finds the peers, and the stand-in for CUDA.
target_link_options(assay_library INTERFACE
  $<BUILD_INTERFACE:LINKER:-rpath,${PROJECT_BINARY_DIR}>
  $<INSTALL_INTERFACE:LINKER:-rpath,$<INSTALL_PREFIX>/${ASSAY_PRIVATE_DIR}/peers>
  $<INSTALL_INTERFACE:LINKER:-rpath,$<INSTALL_PREFIX>/${ASSAY_PRIVATE_DIR}>)
