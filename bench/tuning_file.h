#pragma once

// docs/tuning.md gives the format.

#include <filesystem>

#include "core/catalog/tuning_table.h"

namespace assay {

/// Throws InputError, naming the file and the cause.
TuningTable read_tuning_table(const std::filesystem::path& path);

/// Throws InputError if the file's folder cannot be made, or takes no new file.
void check_room_for_table(const std::filesystem::path& path);

/// Adds it to the file's table, in place of any for the same problem and device. Several processes
/// may do so at once. Throws InputError, and then leaves the file as it was.
void save_tuned_schedule(const std::filesystem::path& path, const TunedSchedule& tuned);

}  // namespace assay
