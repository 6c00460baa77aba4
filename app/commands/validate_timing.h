#pragma once

#include "app/workload/device_set.h"
#include "app/workload/workload.h"

namespace assay {

/// The last step of validation: times the subject on each device that suits it, beside the kernel
/// that the catalog would pick. The subject's check must be the report's last.
GateRecord::Step time_validated(const Subject& subject, const Workload& workload,
                                const DeviceSet& devices, Report& report);

}  // namespace assay
