#pragma once

namespace assay {

/// All of the program `assay`, over the catalog as it now stands. Gives the exit code.
///
/// Return it from main. Workers and a campaign's jobs are this program started again, so main must
/// reach it in the same way whatever the arguments are.
int command_line(int argc, char** argv);

}  // namespace assay
