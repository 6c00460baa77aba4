// `validate --init`

#include <algorithm>

#include "app/commands/commands.h"
#include "core/base/util/files.h"
#include "core/base/util/text.h"
#include "core/cudart/build.h"
#include "core/device/toolkit/user_code.h"
#include "properties/subjects/manifest/first_manifest.h"
#include "properties/subjects/manifest/starter.h"
#include "reports/escape.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

std::optional<DType> dtype_given(const Options& options) {
  if (options.dtypes.empty()) return std::nullopt;
  const std::optional<DType> dtype = parse_dtype(options.dtypes.front());
  if (options.dtypes.size() > 1 ||
      (dtype != DType::f32 && dtype != DType::f16 && dtype != DType::bf16))
    throw InputError("--init takes one --dtype: f32, f16 or bf16");
  return dtype;
}

void require_absent(const fs::path& path) {
  if (std::error_code ignored; exists(symlink_status(path, ignored)))
    throw InputError("{} exists, and is left as it is: name another folder with --out",
                     path.string());
}

std::string start_from_op(const Options& options, const fs::path& folder) {
  if (!options.entry.empty() || !options.op.empty())
    throw InputError("--entry and --op are for --init with a source file");
  const OpSignature& op = op_named(options.init);
  const Starter starter = starter_for(op, dtype_given(options).value_or(DType::f32));
  const fs::path source = folder / (op.name + ".cu");
  const fs::path manifest = folder / (op.name + ".toml");
  require_absent(source);
  require_absent(manifest);
  write_file(source, starter.source);
  write_file(manifest, starter.manifest);
  return fmt::format("wrote {} and {}\nnext: assay validate {}\n", source.string(),
                     manifest.string(), shell_quote(manifest.string()));
}

/// Those of the file itself, or if it has none, those of its headers.
std::vector<Declaration> declarations_in(const fs::path& file) {
  constexpr int kLimitMib = 64;
  std::vector<Declaration> all;
  for (const std::string& text : read_user_code(file, read_text(file, kLimitMib), {})) {
    if (all.empty()) all = find_declarations(text);
  }
  if (all.empty())
    throw InputError("{} defines no kernel, and no function that launches one", file.string());
  return all;
}

/// A launcher is the better entry, as it needs no grid, and has faults of its own. The last one
/// mostly calls the others.
const Declaration& choose(const std::vector<Declaration>& all, const Options& options) {
  std::vector<std::string> names;
  const Declaration* chosen = &all.front();
  for (const Declaration& function : all) {
    if (!options.entry.empty() && is_spelling_of(options.entry, function.name, false))
      return function;
    names.push_back(function.name);
    if (!function.is_kernel) chosen = &function;
  }
  if (options.entry.empty()) return *chosen;
  throw InputError("{} has no kernel or launcher '{}'{}", options.init, options.entry,
                   suggestion(options.entry, names));
}

std::string start_from_source(const Options& options, const fs::path& folder) {
  const fs::path source = options.init;
  const std::vector<Declaration> all = declarations_in(source);
  const Declaration& chosen = choose(all, options);
  const OpSignature* op = options.op.empty() ? guess_op(chosen) : &op_named(options.op);
  // A launcher is often just called run.
  for (const Declaration& function : all) {
    if (op == nullptr) op = guess_op(all.size() <= 2 ? function : Declaration{source.stem()});
  }
  const fs::path manifest =
      folder / fmt::format("{}.toml", options.entry.empty()
                                          ? source.stem().string()
                                          : chosen.name.substr(chosen.name.rfind(':') + 1));
  require_absent(manifest);
  std::error_code ignored;
  write_file(manifest, draft_manifest(chosen, op, dtype_given(options),
                                      proximate(source, absolute(folder / ".", ignored), ignored)));

  std::vector<TableRow> rows;
  for (const Declaration& function : all)
    rows.push_back({function.is_kernel ? "kernel" : "launcher", printable(function.spelling())});
  return fmt::format(
      "{}\nwrote {}, for {}{}\nnext: check its {}, then run assay validate {}\n",
      format_table(rows), manifest.string(), chosen.name,
      all.size() > 1 && options.entry.empty() ? "; --entry NAME chooses another" : "",
      op ? "guesses" : "op and its args", shell_quote(manifest.string()));
}

}  // namespace

std::string init_command(const Options& options) {
  const fs::path folder = options.has_out ? options.out : "";
  return cudart::is_source_file(options.init) ? start_from_source(options, folder)
                                              : start_from_op(options, folder);
}

}  // namespace assay
