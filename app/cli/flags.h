#pragma once

#include <CLI/CLI.hpp>

#include "app/cli/flag_values.h"
#include "app/cli/options.h"

namespace assay {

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
  Flags& files(const std::string& name, const std::string& help) {
    command_.add_option(name, options_.what, help)->required();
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
        .add_option(
            "--init", options_.init,
            "Write a manifest for a .cu file, or for an op a working kernel too, here or in --out")
        ->type_name("FILE|OP")
        ->excludes("WHAT");
    text("--entry", "NAME", options_.entry, "For --init FILE: which of its kernels or launchers");
    text("--op", "OP", options_.op,
         "For --init FILE: what that computes, if its name does not say");
    for (const char* flag : {"--entry", "--op"}) command_.get_option(flag)->needs("--init");
    command_.get_option("WHAT")->description(
        "Manifests (.toml) or targets; or an op, for the kernel that --set describes");
    return *this;
  }
  /// The words that are no flag of assay's are the files and nvcc's options, in their order.
  Flags& whole_program() {
    command_.allow_extras();
    command_.final_callback([&command = command_, &o = options_] { o.what = command.remaining(); });
    text("--arch", "GPU", options_.architecture,
         "What the simulator stands for, such as sm_80 (default: this machine's GPU, or sm_90)");
    return parsed("--timeout", "DURATION", options_.time, parse_duration,
                  "After about which one block counts as hung (default: 1m)");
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
  Flags& time(const std::string& help = "Stop checking after this long: 90s, 5m, 8h") {
    return parsed("--time", "DURATION", options_.time, parse_duration, help);
  }
  Flags& checking() {
    return subjects().backends().data().sampling().time().tuning().results().history();
  }
  Flags& history() { return database().origin(); }
  Flags& database() {
    return text("--db", "FILE", options_.db, "The history (default: history.db in --out)");
  }
  Flags& origin() {
    text("--commit", "C", options_.commit, "For the history (default: the git checkout's)");
    return text("--machine", "NAME", options_.machine,
                "For the history (default: the host's name)");
  }
  Flags& known() {
    return text(
        "--known", "FILE", options_.known,
        "Findings that do not fail the run (default: known-findings.toml, if there is one)");
  }
  Flags& campaign() {
    command_.get_option("WHAT")->description(
        "As for check (default: the catalog and random programs)");
    command_.get_option("--seed")->description("Decides every case (default: today, as YYYYMMDD)");
    command_.get_option("--time")->description("90s, 5m, 8h (default: 10m, or none with --cases)");
    command_.get_option("--jobs")->description("Processes (default: one for each core)");
    parsed("--shard", "I/N", options_.shard, parse_shard, "Do one of N disjoint parts, from 0");
    parsed("--case-limit", "DURATION", options_.case_limit, parse_duration,
           "After which assay itself counts as hung on a case (default: 5m)");
    command_.add_option(kJobFlag, options_.seed)->group("");
    return *this;
  }
  Flags& min_effect() {
    return parsed("--min-effect", "P%", options_.min_effect, parse_percentage,
                  "The smallest change in time that counts (default: 3%)");
  }
  Flags& operands() {
    command_
        .add_option(
            "OLD_NEW", options_.what,
            "Two programs, with their arguments after --; or Google Benchmark JSON files, "
            "folders of them, or recorded runs by commit, by id, or as 'previous' and 'latest'")
        ->required()
        ->expected(2);
    integer<uint64_t>("--seed", options_.seed, 0, UINT64_MAX, "Decides the order of the processes");
    parsed("--process-limit", "DURATION", options_.process_limit, parse_duration,
           "After which a program counts as hung (default: 30m)");
    return text("--machine", "NAME", options_.machine, "Take only this machine's recorded runs");
  }
  Flags& benchmark_out() {
    return text("--benchmark_out", "FILE", options_.benchmark_out,
                "Also write the times as Google Benchmark does");
  }
  /// As in that library, the last of a repeated flag holds.
  Flags& as_benchmark_program() {
    command_.group("");
    command_.option_defaults()->take_last();
    text("--benchmark_filter", "REGEX", options_.filter, "Time only those that match");
    integer<int>("--benchmark_repetitions", options_.repetitions, 1, 10000, "Default: 5");
    parsed("--benchmark_min_time", "DURATION", options_.repetition_time, parse_duration,
           "Of a repetition");
    for (const char* flag : {"--benchmark_format", "--benchmark_out_format"})
      command_.add_option(flag)->group("");
    return benchmark_out();
  }
  Flags& peers() {
    command_.add_flag(
        "--peers", options_.peers,
        "Also time Eigen, oneDNN and OpenBLAS on cpu; a copy, CUB and cuBLAS on cuda");
    return *this;
  }

  Flags& cached() {
    command_.add_flag("--cached", options_.cached,
                      "Reuse one copy of the buffers, so that what fits stays in the cache");
    return *this;
  }

  Flags& exhaustive() {
    command_
        .add_flag(
            "--exhaustive", options_.exhaustive,
            "Try every input of activations and maths functions, and report the worst error in ULP")
        ->excludes("--cases", "--time", "--max-elements", "--input", "--set", "--tuning");
    return *this;
  }

  Flags& tuning() {
    return text("--tuning", "FILE", options_.tuning,
                "The tuning table (default: tuning.json in --out)");
  }

  Flags& search() {
    command_.get_option("WHAT")->description("An op");
    integer<uint64_t>("--seed", options_.seed, 0, UINT64_MAX,
                      "Decides the cases that are checked (default: 0)");
    return time("Try no more schedules on a back end after this long (default: 1m)").tuning();
  }
  Flags& json() { return text("--json", "FILE", options_.json, "Also write the result as JSON"); }
  Flags& results() {
    text("--junit", "FILE", options_.junit, "Also write it as JUnit XML");
    return text("--markdown", "FILE", options_.markdown, "Also write it for a pull request").json();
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

  template <class Target>
  Flags& text(const std::string& flag, const std::string& type, Target& target,
              const std::string& help) {
    command_.add_option(flag, target, help)->type_name(type);
    return *this;
  }

  template <class Target, class Parse>
  Flags& parsed(const std::string& flag, const std::string& type, Target& target, Parse parse,
                const std::string& help) {
    const auto store = [&target, flag, parse](const std::string& word) {
      target = parse(flag, word);
    };
    command_.add_option_function<std::string>(flag, store, help)->type_name(type);
    return *this;
  }

  template <class Integer, class Target>
  Flags& integer(const std::string& flag, Target& target, Integer min, Integer max,
                 const std::string& help) {
    const auto parse = [min, max](const std::string& name, const std::string& word) {
      return parse_integer(name, word, min, max);
    };
    return parsed(flag, "N", target, parse, help);
  }

  CLI::App& command_;
  Options& options_;
};

}  // namespace assay
