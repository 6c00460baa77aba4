#include "app/parse.h"

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>
#include <map>

namespace assay {
namespace {

std::chrono::duration<double> parse_duration(const std::string& text) {
  static const std::map<std::string, double> units{
      {"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}};
  double amount = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), amount);
  const auto unit = units.find(rest);
  if (error != std::errc() || unit == units.end() || !std::isfinite(amount) || amount <= 0) {
    throw CLI::ValidationError("--time", "'" + text + "' is not a duration such as 90s, 5m or 8h");
  }
  return std::chrono::duration<double>(amount * unit->second);
}

/// Declares flags on one subcommand.
class Flags {
 public:
  Flags(CLI::App& app, Options& options, const std::string& name, const std::string& summary)
      : command_(*app.add_subcommand(name, summary)), options_(options) {}

  Flags& subjects(bool exactly_one = false) {
    if (exactly_one) {
      command_
          .add_option_function<std::string>(
              "WHAT", [&o = options_](const std::string& word) { o.what = {word}; },
              "An op, a target, a .tensor file or a manifest")
          ->required();
    } else {
      command_.add_option("WHAT", options_.what,
                          "Ops, targets, globs over targets, .tensor files, manifests (.toml), or "
                          "'tensor' for random programs (default: the catalog)");
    }
    repeatable("--dtype", options_.dtypes, "f32, f16 or bf16; for random programs, any")
        ->delimiter(',');
    return *this;
  }
  Flags& files() {
    command_.add_option("FILE", options_.what, "Saved cases")->required();
    return *this;
  }
  Flags& backends(const std::string& help = "sim, cpu or cuda (default: all present)") {
    repeatable("--backend", options_.backends, help)->delimiter(',');
    return *this;
  }
  Flags& settings() {
    repeatable("--set", options_.settings, "Fix a size, a scalar, a knob or the variant")
        ->type_name("NAME=VALUE");
    return *this;
  }
  Flags& data() {
    repeatable("--input", options_.inputs, "Take a buffer from a .npy file")
        ->type_name("NAME=FILE");
    return out().settings().jobs();
  }
  Flags& out() {
    command_.add_option("--out", options_.out, "Where files are written (default: assay-out)")
        ->type_name("DIR")
        ->each([&o = options_](const std::string&) { o.has_out = true; });
    return *this;
  }
  Flags& mutants() {
    command_.get_option("WHAT")->description(
        "Ops, targets or globs over targets (default: the catalog)");
    return integer<size_t>("--mutants", options_.mutants, 1, INT32_MAX,
                           "The most of each kernel (default: 30)");
  }
  Flags& gate() {
    command_
        .add_option("--shapes", options_.shapes,
                    "Also check the shapes in a CSV file, with a column for each size")
        ->type_name("FILE");
    command_
        .add_option("--init", options_.init,
                    "Write a working kernel and its manifest, here or in --out")
        ->type_name("OP")
        ->excludes("WHAT");
    command_.get_option("WHAT")->description(
        "Manifests (.toml) or targets; or an op, for the kernel that --set describes");
    return *this;
  }
  Flags& jobs() {
    return integer<int>("--jobs", options_.jobs, 1, 4096, "Threads (default: one for each core)");
  }
  Flags& sampling() {
    integer<uint64_t>("--seed", options_.seed, 0, UINT64_MAX, "Decides every case (default: 0)");
    integer<int64_t>("--cases", options_.cases, 1, INT64_MAX, "For each entry and back end");
    integer<int64_t>("--max-elements", options_.max_elements, 1, int64_t{1} << 30,
                     "In any one generated buffer");
    return *this;
  }
  Flags& time() {
    command_
        .add_option_function<std::string>(
            "--time", [&o = options_](const std::string& text) { o.time = parse_duration(text); },
            "Stop checking after this long: 90s, 5m, 8h")
        ->type_name("DURATION");
    return *this;
  }
  Flags& checking() { return subjects().backends().data().sampling().time().json(); }
  Flags& peers() {
    command_.add_flag("--peers", options_.peers, "Also time Eigen on cpu");
    return *this;
  }
  Flags& json() {
    command_.add_option("--json", options_.json, "Also write the result as JSON")
        ->type_name("FILE");
    return *this;
  }
  Flags& format() {
    command_.add_option("--format", options_.format, "Default: ir")
        ->check(CLI::IsMember({"ir", "llvm", "ptx", "tensor"}));
    return *this;
  }

 private:
  /// One value each time, so that the flag does not swallow the words after it.
  CLI::Option* repeatable(const std::string& flag, std::vector<std::string>& values,
                          const std::string& help) {
    return command_.add_option(flag, values, help)->allow_extra_args(false);
  }

  /// Decimal only: the library would read 010 as 8, and wrap -1 around.
  template <class Integer, class Target>
  Flags& integer(const std::string& flag, Target& target, Integer min, Integer max,
                 const std::string& help) {
    const auto store = [&target, flag, min, max](const std::string& text) {
      Integer value = 0;
      const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), value);
      if (error != std::errc() || *rest != '\0' || value < min || value > max) {
        throw CLI::ValidationError(flag, "'" + text + "' is not an integer from " +
                                             std::to_string(min) + " to " + std::to_string(max));
      }
      target = value;
    };
    command_.add_option_function<std::string>(flag, store, help)->type_name("N");
    return *this;
  }

  CLI::App& command_;
  Options& options_;
};

}  // namespace

std::filesystem::path find_json_path(const std::vector<std::string>& arguments) {
  constexpr std::string_view kJoined = "--json=";
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].starts_with(kJoined)) return arguments[i].substr(kJoined.size());
    if (arguments[i] == "--json" && i + 1 < arguments.size() && !arguments[i + 1].starts_with('-'))
      return arguments[i + 1];
  }
  return {};
}

std::variant<Invocation, ExitCode> parse_command_line(std::vector<std::string> arguments,
                                                      std::ostream& out, std::ostream& err) {
  Options options;
  CLI::App app("Checks tensor kernels against an oracle, then times them.", "assay");
  app.set_version_flag("--version", "assay " ASSAY_VERSION);
  app.require_subcommand(0, 1);
  const auto command = [&](const char* name, const char* summary) {
    return Flags(app, options, name, summary);
  };
  command("run", "Check, time what passed, and write the report").checking().peers();
  command("check", "Check against the oracle").checking();
  command("bench", "Check briefly, then time at full size").checking().peers();
  command("validate", "Decide whether a new kernel, the catalog's or your own, can be trusted")
      .checking()
      .gate();
  command("mutate", "Put faults into the catalog's kernels, and count those that the checks catch")
      .subjects()
      .settings()
      .jobs()
      .out()
      .sampling()
      .mutants()
      .json();
  command("eval", "Run one kernel on given arrays, and write its result")
      .subjects(true)
      .backends("sim, cpu, cuda or oracle (default: cpu)")
      .data()
      .json();
  command("replay", "Run saved cases again").files().backends().jobs().json();
  command("emit", "Print a kernel's generated code")
      .subjects(true)
      .backends("cpu or cuda: whose schedule and code to show")
      .settings()
      .format();
  command("list", "Show the catalog").subjects().json();
  command("doctor", "Show the back ends found, and why any is missing").json();
  app.footer(
      "Exit codes: 0 everything held, 1 a finding, 2 bad usage or input, 3 could not decide.");

  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error, out, err) == 0 ? ExitCode::held : ExitCode::bad_input;
  }
  if (app.get_subcommands().empty()) {
    err << app.help();
    return ExitCode::bad_input;
  }
  return Invocation{app.get_subcommands().front()->get_name(), std::move(options)};
}

}  // namespace assay
