#pragma once

#include "core/cudart/library/connection.h"

namespace assay::cudart {

/// What a program has asked for when it made a stream.
struct StreamSettings {
  unsigned flags = 0;
  int priority = 0;
};

StreamSettings settings_of(Handle stream);

/// The stream that a cudaStream_t stands for. `is_per_thread` says what a null one does.
Handle resolve_stream(Handle given, bool is_per_thread);

/// The address of a function of the driver's. One that the stand-in lacks names itself when it is
/// called.
void* find_driver_function(const std::string& name, bool is_per_thread);

}  // namespace assay::cudart
