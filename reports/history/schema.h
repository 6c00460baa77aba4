#pragma once

#include "reports/history/database.h"

namespace assay {

/// Gives an empty database its tables. Throws InputError, and changes nothing, if it is another
/// program's or of a newer version.
void prepare_schema(Database& database);

/// Whether nothing has ever been put in it.
bool is_blank(Database& database);

}  // namespace assay
