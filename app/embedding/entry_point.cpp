#include <unistd.h>

#include <cfenv>
#include <iostream>

#include "app/cli/colour.h"
#include "app/cli/dispatch.h"
#include "assay/command_line.h"
#include "core/base/util/heap.h"
#include "core/codegen/compiler.h"
#include "core/device/worker/worker.h"
#include "properties/subjects/catalog/catalog_subject.h"

namespace assay {

int command_line(int argc, char** argv) {
  // Linking with -ffast-math has the processor flush subnormals, and the oracle needs them.
  std::fesetenv(FE_DFL_ENV);
  serve_if_worker(argc, argv, &llvm_compiler());
  keep_freed_memory();
  const Console console{std::cout, std::cerr, takes_escapes(STDERR_FILENO),
                        wants_colour(STDOUT_FILENO)};
  return static_cast<int>(run_command_line({argv + 1, argv + argc}, console, catalog_subjects()));
}

}  // namespace assay
