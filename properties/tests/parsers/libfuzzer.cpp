// One libFuzzer program for each harness, which ASSAY_HARNESS names.

#include "core/base/util/files.h"
#include "properties/tests/parsers/harness.h"

namespace {

const assay::fuzzing::Harness& harness() {
  static const assay::fuzzing::Harness own = assay::fuzzing::ASSAY_HARNESS();
  return own;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer gives these names.

/// Puts the seeds in the corpus, if the last argument is a folder.
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  const std::filesystem::path corpus = (*argv)[*argc - 1];
  if (!is_directory(corpus)) return 0;
  for (int i = 0; const std::string& seed : harness().seeds)
    assay::write_file(corpus / fmt::format("seed-{}", i++), seed);
  return 0;
}

extern "C" size_t LLVMFuzzerMutate(char* data, size_t size, size_t room);

/// libFuzzer's own edits are of bytes, which seldom leave a text well formed.
extern "C" size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t room, unsigned seed) {
  if (seed % 3 == 0) return LLVMFuzzerMutate(data, size, room);
  return assay::fuzzing::mutated({data, size}, harness().seeds, seed).copy(data, room);
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  assay::fuzzing::accepts(harness(), {data, size});
  return 0;
}

// NOLINTEND(readability-identifier-naming)
