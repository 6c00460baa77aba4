#pragma once

#include "properties/subjects/catalog/catalog_subject.h"

namespace assay {

/// Where the entry under these knobs does not fit into the catalog: its target must be its alone
/// and lead back to it, its artifact must take the arguments that a launch passes, and its own
/// request must select it. Throws BuildError.
std::optional<std::string> find_misfit(const CatalogSubject& subject, const Case& test);

}  // namespace assay
