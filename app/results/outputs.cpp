#include "app/results/outputs.h"

#include <algorithm>

#include "app/results/findings.h"
#include "app/results/output_guard.h"
#include "app/results/provenance.h"
#include "core/base/error.h"
#include "core/base/util/files.h"
#include "reports/dates.h"
#include "reports/google_benchmark.h"
#include "reports/history/overview.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

struct Output {
  fs::path path;
  OutputKind kind;
  /// The one that chose the path.
  std::string_view flag;
};

using Outputs = std::vector<Output>;

bool writes_report(const std::string& command) {
  return command == "run" || command == "fuzz" || command == "report";
}

Outputs outputs_of(const Invocation& invocation) {
  using enum OutputKind;
  const auto& [command, options] = invocation;
  Outputs all{{options.json, json, "--json"},
              {options.junit, junit, "--junit"},
              {options.markdown, markdown, "--markdown"},
              {options.benchmark_out, timings, "--benchmark_out"}};
  std::erase_if(all, [](const Output& output) { return output.path.empty(); });
  const auto add = [&, &out = options.out](const char* name, OutputKind kind) {
    all.push_back({out / name, kind, "--out"});
  };
  if (command == "run" || command == "bench") add("benchmarks.json", timings);
  if (!writes_report(command)) return all;
  add("report.txt", text);
  add("report.json", json);
  add("report.md", markdown);
  add("report.xml", junit);
  add("report.html", page);
  return all;
}

/// Why it must not be written, or nothing.
std::string objection_to(const Output& output, const Outputs& all, const Options& options) {
  if (is_read(output.path, options)) return "is also read";
  if (is_stream(output.path)) return "";
  if (!may_replace(output.path, output.kind))
    return "exists, and is no earlier output of that kind from assay";
  const auto clashes = [&](const Output& other) {
    return other.kind != output.kind && is_same_file(output.path, other.path);
  };
  return std::ranges::any_of(all, clashes) ? "is named for two outputs" : "";
}

std::string format_as(OutputKind kind, const Report& report, const Options& options) {
  switch (kind) {
    case OutputKind::text: return format_text(report);
    case OutputKind::json: return format_json(report);
    case OutputKind::junit: return format_junit(report);
    case OutputKind::markdown: return format_markdown(report);
    case OutputKind::page: return format_html(report);
    default:
      return format_google_benchmark({machine_for(options), current_time(), report.timings()});
  }
}

/// One that cannot be written does not stop the others.
void write_each(const Outputs& outputs, const std::function<void(const Output&)>& write) {
  std::exception_ptr first_failure;
  for (const Output& output : outputs) {
    try {
      write(output);
    } catch (const InputError&) {
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  if (first_failure) std::rethrow_exception(first_failure);
}

/// Emptying a file needs no room on its disk, and no right to its folder.
void replace_or_empty(const fs::path& path, std::string_view contents) {
  try {
    write_file(path, contents);
  } catch (const InputError&) {
    std::error_code ignored;
    if (!is_stream(path)) resize_file(path, 0, ignored);
    throw;
  }
}

}  // namespace

void check_outputs(const Invocation& invocation) {
  const Outputs all = outputs_of(invocation);
  for (const Output& output : all) {
    if (const std::string why = objection_to(output, all, invocation.options); !why.empty())
      throw InputError("{} {}, so give {} another name", output.path.string(), why, output.flag);
  }
}

void write_unfinished(Invocation invocation) {
  Options& options = invocation.options;
  // A stream would keep this beside the result.
  for (fs::path* output : {&options.json, &options.junit, &options.markdown}) {
    if (is_stream(*output)) output->clear();
  }
  write_no_result(invocation, name_of(Verdict::undecided), "the command did not finish");
}

void write_no_result(const Invocation& invocation, std::string_view verdict, std::string_view why) {
  const Outputs all = outputs_of(invocation);
  Outputs outputs;
  std::ranges::copy_if(all, std::back_inserter(outputs), [&](const Output& output) {
    std::error_code ignored;
    return output.kind != OutputKind::timings &&
           (output.flag != "--out" || exists(output.path, ignored)) &&
           objection_to(output, all, invocation.options).empty();
  });
  const Report report{.command = invocation.command, .obstacles = {std::string(why)}};
  write_each(outputs, [&](const Output& output) {
    replace_or_empty(output.path, output.kind == OutputKind::json
                                      ? format_json(report.command, verdict, why)
                                      : format_as(output.kind, report, invocation.options));
  });
}

void write_listing(const Invocation& invocation, const Listing& listing) {
  const std::filesystem::path& file = invocation.options.json;
  if (!file.empty()) write_file(file, format_json(invocation.command, listing));
}

void write_outputs(const Invocation& invocation, const Report& report, Recorder* recorder,
                   std::ostream& out) {
  const Options& options = invocation.options;
  write_each(outputs_of(invocation), [&](const Output& output) {
    write_file(output.path, output.kind == OutputKind::page && recorder != nullptr
                                ? format_html(overview_with_cases(recorder->history(), options))
                                : format_as(output.kind, report, options));
  });
  if (writes_report(invocation.command))
    out << "report: " << (options.out / "report.html").string() << ", and .txt, .md, .json, .xml\n";
}

Report overview_with_cases(History& history, const Options& options) {
  Report overview = overview_of(history, options.min_effect.value_or(kDefaultMinEffect));
  reopen_findings(overview.findings, options.out);
  KnownFindings known(options.known);
  known.tie_to(overview.findings);
  known.mark(overview.findings);
  for (FindingRecord& record : overview.findings) write_case(overview, record, options.out);
  return overview;
}

}  // namespace assay
