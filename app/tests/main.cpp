#include <gmock/gmock.h>

#include <iostream>

#include "app/cli/dispatch.h"
#include "app/tests/treacherous.h"
#include "core/base/util/heap.h"
#include "core/codegen/compiler.h"
#include "core/device/worker/worker.h"

int main(int argc, char** argv) {
  assay::serve_if_worker(argc, argv, &assay::llvm_compiler());
  assay::keep_freed_memory();
  // Campaigns and comparisons start this program again, as assay.
  if (argc > 1 && !std::string_view(argv[1]).starts_with("--gtest") &&
      std::string_view(argv[1]) != "--help") {
    return static_cast<int>(assay::run_command_line({argv + 1, argv + argc}, {std::cout, std::cerr},
                                                    assay::catalog_with_treachery()));
  }
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
