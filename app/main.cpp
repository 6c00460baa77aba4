#include <malloc.h>
#include <unistd.h>

#include <iostream>

#include "app/command_line.h"
#include "core/runtime/worker/worker.h"
#include "properties/catalog_subject.h"

int main(int argc, char** argv) {
  assay::serve_if_worker(argc, argv);
  // Each case frees about as much as the next one allocates. Handing it back to the kernel in
  // between costs a quarter of a check's time in page faults.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
  const assay::Console console{std::cout, std::cerr, isatty(STDERR_FILENO) != 0};
  return static_cast<int>(
      assay::run_command_line({argv + 1, argv + argc}, console, assay::catalog_subjects()));
}
