#pragma once

#include <filesystem>

#include "properties/cases/placement.h"

namespace assay {

/// One row of a CSV file of shapes.
struct ListedShape {
  int64_t line = 0;
  Sizes sizes;
  /// Those that have a column.
  Knobs knobs;
};

/// The header is the first row that names all the subject's sizes, but for those that are pinned or
/// may be left out. Other columns are passed over. Throws InputError with the line and the cause.
std::vector<ListedShape> read_shape_list(const std::filesystem::path& file, const Subject& subject,
                                         const Pins& pins);

/// A few with several knobs and kinds of data. None if the subject does not take the shape, or if
/// it is too large to judge.
std::vector<Case> cases_of_shape(const Subject& subject, Sampling sampling,
                                 const ListedShape& shape);

}  // namespace assay
