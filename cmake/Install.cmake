# Two components. `program` runs wherever it is moved, and is what the archive holds. `library` is
# for find_package, and needs the packages that assay was built with.

option(ASSAY_BUNDLE "Install copies of the shared libraries that the program needs" ON)

file(RELATIVE_PATH to_private ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/assay)
set_target_properties(assay PROPERTIES INSTALL_RPATH "$ORIGIN/${to_private};$ORIGIN/${to_private}/peers")
# A RUNPATH would not hold for what the bundled libraries need in turn.
target_link_options(assay PRIVATE LINKER:--disable-new-dtags)
install(TARGETS assay RUNTIME_DEPENDENCY_SET bundled COMPONENT program)
if(ASSAY_BUNDLE)
  # The C library is the system's. So is the C++ one, unless it came with a compiler of its own.
  install(RUNTIME_DEPENDENCY_SET bundled DESTINATION ${ASSAY_PRIVATE_DIR} COMPONENT program
    PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread)\\.so"
    POST_EXCLUDE_REGEXES "^(/usr)?/lib[^/]*/([^/]+-gnu/)?lib(stdc\\+\\+|gcc_s)\\.so")
endif()

install(FILES CHANGELOG.md LICENSE NOTICE README.md TYPE DOC COMPONENT program)
install(DIRECTORY docs examples TYPE DOC COMPONENT program
  REGEX "/(build|assay-out)$|\\.(so|ptx)$" EXCLUDE)
# Debian keeps the licence of each library that is linked in or bundled.
foreach(package libbenchmark-dev libboost-math-dev libcli11-dev libeigen3-dev libffi-dev libfmt-dev
                librapidcheck-dev libsleef-dev libsqlite3-dev libtbb-dev libtomlplusplus-dev
                libutfcpp-dev libxxhash-dev libzstd-dev llvm-19-dev nlohmann-json3-dev zlib1g-dev
                libdw-dev libelf-dev liblz4-dev liblzma-dev libbz2-1.0)
  if(EXISTS /usr/share/doc/${package}/copyright)
    file(REAL_PATH /usr/share/doc/${package}/copyright licence)
    install(FILES ${licence} DESTINATION ${CMAKE_INSTALL_DOCDIR}/licences RENAME ${package}.txt
            COMPONENT program)
  endif()
endforeach()

get_property(parts GLOBAL PROPERTY ASSAY_PARTS)
install(TARGETS assay_library ${parts} EXPORT assayTargets
        ARCHIVE DESTINATION ${ASSAY_PRIVATE_DIR} COMPONENT library)
install(DIRECTORY ${staged_headers}/assay TYPE INCLUDE COMPONENT library)

include(CMakePackageConfigHelpers)
cmake_path(CONVERT "$ENV{CMAKE_PREFIX_PATH}" TO_CMAKE_PATH_LIST dependency_prefixes)
list(PREPEND dependency_prefixes ${CMAKE_PREFIX_PATH})
configure_file(cmake/assayConfig.cmake.in package/assayConfig.cmake @ONLY)
write_basic_package_version_file(package/assayConfigVersion.cmake COMPATIBILITY SameMajorVersion)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/assay)
install(EXPORT assayTargets NAMESPACE assay:: DESTINATION ${package_dir} COMPONENT library)
install(FILES cmake/Dependencies.cmake ${PROJECT_BINARY_DIR}/package/assayConfig.cmake
              ${PROJECT_BINARY_DIR}/package/assayConfigVersion.cmake
        DESTINATION ${package_dir} COMPONENT library)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TXZ)
  set(CPACK_PACKAGE_FILE_NAME assay-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};assay;program;/")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_THREADS 0)
  include(CPack)
endif()

if(ASSAY_TESTS)
  foreach(form archive installed)
    add_test(NAME Package.Works/${form}
             COMMAND ${PROJECT_SOURCE_DIR}/ci/try-package ${form} ${PROJECT_BINARY_DIR})
    set_tests_properties(Package.Works/${form} PROPERTIES TIMEOUT 600 COST 30)
  endforeach()
endif()
