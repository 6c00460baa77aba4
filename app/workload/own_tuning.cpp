#include "app/workload/own_tuning.h"

#include <fmt/format.h>

#include "bench/tuning_file.h"
#include "core/base/util/parallel.h"
#include "core/base/util/text.h"
#include "core/codegen/compiler.h"
#include "core/device/hardware.h"

namespace assay {

std::string tuned_device(Processor processor, const Options& options) {
  if (processor == Processor::gpu) return gpu_model();
  // A schedule decides how many blocks there are for the threads to share.
  return fmt::format("{}, {}", llvm_compiler().host_processor(),
                     count_of(options.jobs > 0 ? options.jobs : core_count(), "thread"));
}

TuningTable own_tuning(const Options& options, bool is_optional) {
  if (std::error_code ignored; is_optional && !exists(options.tuning_file(), ignored)) return {};
  TuningTable table = read_tuning_table(options.tuning_file());
  std::erase_if(table, [&](const TunedSchedule& tuned) {
    // Code for a GPU can be made and simulated where there is none.
    if (tuned.processor == Processor::gpu && count_gpus() == 0) return false;
    return tuned.device != tuned_device(tuned.processor, options);
  });
  return table;
}

}  // namespace assay
