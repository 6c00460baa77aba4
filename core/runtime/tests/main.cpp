#include <gmock/gmock.h>

#include "core/runtime/worker/worker.h"

int main(int argc, char** argv) {
  assay::serve_if_worker(argc, argv);
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
