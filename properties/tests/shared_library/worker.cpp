// The least that a worker's program needs.

#include "core/device/worker/worker.h"

int main(int argc, char** argv) {
  assay::serve_if_worker(argc, argv);
  return 2;
}
