cmake_minimum_required(VERSION 3.25)
project(my_kernels LANGUAGES CXX)

set(ASSAY_URL "" CACHE STRING "A git repository to fetch assay from, if it is not installed")
set(ASSAY_TAG main CACHE STRING "Its branch, tag or commit")
if(ASSAY_URL)
  include(FetchContent)
  FetchContent_Declare(assay GIT_REPOSITORY ${ASSAY_URL} GIT_TAG ${ASSAY_TAG})
  FetchContent_MakeAvailable(assay)
else()
  find_package(assay 0.1 REQUIRED)
endif()
find_package(GTest REQUIRED)

# assay, with two more kernels in its catalog.
add_executable(my_assay my_assay.cpp)
target_link_libraries(my_assay PRIVATE assay::assay)

# Your own tests.
add_executable(my_tests softmax_test.cpp)
target_link_libraries(my_tests PRIVATE assay::assay GTest::gtest_main)

enable_testing()
add_test(NAME functions COMMAND my_tests)
add_test(NAME kernels COMMAND my_assay check softsign *one_row* --dtype f32 --cases 40 --max-elements 4096)
