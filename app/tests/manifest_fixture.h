#pragma once

#include <fmt/format.h>

#include "app/tests/fixture.h"
#include "reports/table.h"

namespace assay {

class WithManifest : public CommandLine {
 protected:
  /// Builds NAME.so from NAME.c, as a user would.
  void compile(const std::string& name) const {
    const std::string stem = shell_quote(folder / name);
    ASSERT_EQ(std::system(fmt::format("cc -O1 -shared -fPIC {0}.c -o {0}.so -lm", stem).c_str()),
              0);
  }

  /// Writes k.toml, for the C function `k`.
  void write_library(const std::string& code, const std::string& manifest,
                     const std::string& dtype = "f32") const {
    write_file(folder / "k.c",
               "#include <math.h>\n#include <stdint.h>\n#include <unistd.h>\n" + code);
    compile("k");
    write_file(folder / "k.toml",
               "dtype = '" + dtype + "'\nsource = 'k.so'\nentry = 'k'\n" + manifest);
  }

  ExitCode validate(const std::string& flags = "--cases 100 --max-elements 4096") {
    return run("validate @k.toml --out @out --json @r.json " + flags);
  }

  /// The run's one finding, which must be of this kind and must replay. Gives its saved case.
  Json expect_finding(ExitCode code, const std::string& kind) {
    EXPECT_EQ(code, ExitCode::finding) << out << err;
    const Json findings = json()["findings"];
    if (findings.size() != 1) throw Error("not one finding: {}{}", out, err);
    EXPECT_EQ(findings[0]["kind"], kind) << out;
    const std::string verdict = out;
    const std::string file = findings[0]["case_file"];
    EXPECT_EQ(run("replay " + file), ExitCode::finding) << verdict << out << err;
    out = verdict;
    return Json::parse(read_file(file));
  }
};

}  // namespace assay
