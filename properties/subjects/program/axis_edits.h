#pragma once

// Edits to every axis of one name, wherever it occurs. They throw TypeError where that leaves the
// program ill typed, as across a reshape.

#include "properties/subjects/program/specimen.h"

namespace assay {

/// For each name of an axis, in the program or its bodies.
Named<int64_t> longest_extents(const tensor::Program& program);

/// Cuts the axis, and the data along it, to at most `extent`.
Specimen shortened(const Specimen& specimen, const std::string& axis, int64_t extent);

/// Keeps only the first position along the axis, and drops the axis.
Specimen without_axis(const Specimen& specimen, const std::string& axis);

}  // namespace assay
