#pragma once

#include <nlohmann/json.hpp>
#include <sstream>

#include "app/cli/dispatch.h"
#include "core/base/npy.h"
#include "core/base/tests/support.h"
#include "core/base/util/files.h"
#include "properties/tests/altered.h"

namespace assay {

using Json = nlohmann::json;

class CommandLine : public testing::Test {
 protected:
  /// Words are split at spaces, and "@" stands for the scratch folder.
  ExitCode run(const std::string& line, bool is_interactive = false) {
    std::vector<std::string> arguments;
    std::istringstream words(line);
    for (std::string word; words >> word;) {
      if (const size_t at = word.find('@'); at != std::string::npos)
        word.replace(at, 1, folder / "");
      arguments.push_back(word);
    }
    std::ostringstream out_stream;
    std::ostringstream err_stream;
    const ExitCode code =
        run_command_line(arguments, {out_stream, err_stream, is_interactive}, known);
    out = out_stream.str();
    err = err_stream.str();
    return code;
  }

  Json json(std::string_view name = "r.json") const {
    return Json::parse(read_file(folder / name));
  }
  void save(std::string_view name, const HostTensor& tensor) const {
    write_file(folder / name, encode_npy(tensor));
  }

  ScratchFolder folder;
  Altered broken{"relu", clipped_relu(6)};
  Subjects known = catalog_subjects();
  std::string out;
  std::string err;
};

}  // namespace assay
