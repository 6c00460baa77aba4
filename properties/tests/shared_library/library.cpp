// A shared library that checks kernels, as a Python module would. It links no LLVM.

#include <iostream>

#include "core/device/sim/simulator.h"
#include "core/device/worker/worker.h"
#include "properties/check/runner.h"
#include "properties/subjects/manifest/manifest_subject.h"

/// Prints the verdict on a manifest's kernel. Code for the CPU runs in the program `worker`.
extern "C" void print_verdict(const char* manifest, const char* worker) {
  using namespace assay;
  Simulator simulator;
  const std::unique_ptr<Hardware> cpu = open_in_worker("cpu", {worker});
  const Subjects subjects{manifest_subject(read_manifest(manifest))};
  const CheckResult result = check(subjects, {&simulator, cpu.get()}, {.cases = 20}).front();
  if (result.failure) {
    std::cout << name_of(result.failure->finding.kind) << " on " << result.failure->backend << '\n';
  } else {
    std::cout << name_of(result.verdict) << '\n';
  }
}
