# Contraction is off because generated inputs must have the same bits on every machine. The oracle
# needs IEEE arithmetic, whatever flags an enclosing project has.
add_library(assay_options INTERFACE)
target_compile_options(assay_options INTERFACE
  -Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers -fno-fast-math -ffp-contract=off
  # Or else position-independent code could not inline one exported function into another.
  -fno-semantic-interposition
  $<$<BOOL:${ASSAY_WERROR}>:-Werror>
  # GCC reports these in correct code: inside std::string and std::optional, and for lookups by name.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-maybe-uninitialized -Wno-dangling-reference>
  # It takes the files of a unity build for headers.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

# assay_part(NAME [COLD] SOURCES ... [USES ...] [PRIVATE ...]): one folder, one library. No case
# spends its time in a cold part, which is optimised less, and so compiles in two thirds of the time.
function(assay_part name)
  cmake_parse_arguments(PARSE_ARGV 1 part COLD "" "SOURCES;USES;PRIVATE")
  add_library(assay_${name} STATIC ${part_SOURCES})
  target_include_directories(assay_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_link_libraries(assay_${name} PUBLIC ${part_USES}
                        PRIVATE $<BUILD_INTERFACE:assay_options> ${part_PRIVATE})
  if(part_COLD)
    target_compile_options(assay_${name} PRIVATE -O1)
  endif()
  set_property(GLOBAL APPEND PROPERTY ASSAY_PARTS assay_${name})
endfunction()

# assay_tests(NAME SOURCES ... USES ...): a part's tests, which join the one test program.
function(assay_tests name)
  if(NOT ASSAY_TESTS)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 part "" "" "SOURCES;USES")
  list(TRANSFORM part_SOURCES PREPEND tests/)
  add_library(assay_${name}_tests OBJECT ${part_SOURCES})
  target_link_libraries(assay_${name}_tests PUBLIC ${part_USES} GTest::gmock PRIVATE assay_options)
  # Optimising assertion macros takes far longer than running them.
  target_compile_options(assay_${name}_tests PRIVATE -O0)
  target_link_libraries(assay_tests PRIVATE assay_${name}_tests)
endfunction()

if(ASSAY_TESTS)
  find_package(GTest REQUIRED)
  assay_find_library(mpfr)
  # The first python3 on the path may be one that lacks the distribution's NumPy.
  function(assay_has_numpy result python)
    execute_process(COMMAND ${python} -c "import numpy" RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
    if(failed)
      set(${result} FALSE PARENT_SCOPE)
    endif()
  endfunction()
  find_program(ASSAY_PYTHON python3 VALIDATOR assay_has_numpy REQUIRED)

  enable_testing()
  include(GoogleTest)
  add_executable(assay_tests)
  # It starts once for each test, and relocating LLVM would take most of that time.
  target_link_options(assay_tests PRIVATE -no-pie)
  gtest_discover_tests(assay_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       PROPERTIES TIMEOUT 600)
endif()
