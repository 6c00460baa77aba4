#pragma once

#include "app/cli/options.h"
#include "core/catalog/tuning_table.h"

namespace assay {

/// This machine's processor, as a table names it. Throws Unavailable for a GPU that is absent.
std::string tuned_device(Processor processor, const Options& options);

/// The part of the user's table that is for this machine's devices. Throws InputError, also if
/// there is no file and it is not optional.
TuningTable own_tuning(const Options& options, bool is_optional);

}  // namespace assay
