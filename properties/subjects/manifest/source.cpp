#include "properties/subjects/manifest/source.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <regex>

#include "core/base/util/files.h"
#include "core/base/util/hash.h"
#include "core/base/util/text.h"
#include "core/cudart/build.h"
#include "core/device/hardware.h"
#include "core/device/toolkit/declarations.h"
#include "core/device/toolkit/nvcc.h"
#include "core/device/toolkit/source_numbers.h"
#include "core/device/toolkit/user_code.h"

namespace assay {
namespace {

ManifestSource::Kind kind_named_by(const Setting& source) {
  const std::filesystem::path name = lower_case(source.text());
  if (name.extension() == ".cu" || name.extension() == ".cuh") return ManifestSource::cuda;
  if (name.extension() == ".ptx") return ManifestSource::ptx;
  if (name.extension() == ".cubin") return ManifestSource::cubin;
  if (name.extension() == ".so" || name.filename().string().find(".so.") != std::string::npos)
    return ManifestSource::library;
  source.fail("source must end in .cu, .ptx, .cubin or .so, and {:?} does not", source.text());
}

std::string read_contents(const ManifestSource& source) {
  constexpr int kTextLimitMib = 64;
  constexpr int kCubinLimitMib = 256;
  constexpr int kLibraryLimitMib = 2048;
  switch (source.kind) {
    case ManifestSource::cubin: return read_file(source.file, kCubinLimitMib);
    case ManifestSource::library: return digest(read_file(source.file, kLibraryLimitMib));
    default: return read_text(source.file, kTextLimitMib);
  }
}

/// An integer expression if it reads as one, and otherwise C++, such as a type.
TextPattern read_define(const Setting& define, const std::vector<std::string>& names) {
  try {
    return {"{" + define.spelling() + "}", define.origin, names};
  } catch (const InputError&) {
    return {define.spelling(), define.origin, names};
  }
}

std::vector<ModuleKernel> kernels_in(const ManifestSource& source) {
  return source.kind == ManifestSource::ptx ? kernels_in_ptx(source.contents)
                                            : kernels_in_cubin(source.contents);
}

ModuleKernel find_kernel(const ManifestSource& source, const std::string& entry) {
  const std::vector<ModuleKernel> kernels = kernels_in(source);
  const auto fail = [&](const std::string& what) {
    throw BuildError(
        "{}", source.entry_origin.says(fmt::format("{} has {}", source.file.string(), what)));
  };
  for (const bool is_exact : {true, false}) {
    std::vector<const ModuleKernel*> found;
    for (const ModuleKernel& kernel : kernels) {
      if (kernel.symbol == entry || is_spelling_of(entry, kernel.name, is_exact))
        found.push_back(&kernel);
    }
    if (found.size() == 1 || (is_exact && !found.empty())) return *found.front();
    if (!found.empty())
      fail(fmt::format("several kernels that '{}' may mean, such as {} and {}", entry,
                       found[0]->name, found[1]->name));
  }
  std::vector<std::string> names;
  for (const ModuleKernel& kernel : kernels) names.push_back(kernel.name);
  throw BuildError(
      "{}", source.entry_origin.says(fmt::format("{} has no kernel '{}'{}", source.file.string(),
                                                 entry, suggestion(entry, names))));
}

/// The functions of the source that the entry may mean.
std::vector<Declaration> declarations_of(const std::string& entry,
                                         const std::vector<std::string>& texts) {
  const auto is_entry = [name = entry.substr(0, entry.find('<'))](const Declaration& function) {
    return is_spelling_of(name, function.name, false);
  };
  std::vector<Declaration> named;
  for (const std::string& text : texts)
    std::ranges::copy_if(find_declarations(text), std::back_inserter(named), is_entry);
  return named;
}

/// "ops::" for an entry that leaves it out, if only one function can be meant.
std::string omitted_scope(const std::string& entry, const std::vector<Declaration>& named) {
  const std::string name = entry.substr(0, entry.find('<'));
  const bool is_clear =
      !named.empty() && named.front().name.ends_with("::" + name) &&
      std::ranges::count(named, named.front().name, &Declaration::name) == std::ssize(named);
  return is_clear ? named.front().name.substr(0, named.front().name.size() - name.size()) : "";
}

/// The GPU that a manifest names, or the one that its code is built for if an H100 cannot run that.
std::optional<int> capability_for(const Setting& manifest, const ManifestSource& source) {
  const int usual = sim::Architecture::h100().capability;
  if (const std::optional<Setting> arch = manifest.find("arch")) {
    const std::string name = lower_case(arch->text());
    try {
      return sim::Architecture::named(name).capability;
    } catch (const InputError& error) {
      arch->fail("{}", error.what());
    }
  }
  std::vector<std::string> places = source.options;
  if (const size_t at = source.contents.find(".target");
      source.kind == ManifestSource::ptx && at != std::string::npos)
    places.push_back(source.contents.substr(at, 32));
  static const std::regex named(R"(sm_(\d{2,3}))");
  int own = source.kind == ManifestSource::cuda && !source.is_launcher
                ? cudart::usual_architecture().capability
                : usual;
  for (const std::string& place : places) {
    if (std::smatch match; !place.starts_with("-I") && std::regex_search(place, match, named))
      own = std::stoi(match[1]);
  }
  return own > usual && sim::Architecture::find(own) != nullptr ? std::optional(own) : std::nullopt;
}

void build_kernel(CudaSource source, ManifestSource::Build& result) {
  CompiledCuda compiled = compile_cuda(source);
  result.artifact.payload = std::move(compiled.cubin);
  if (source.capability && count_gpus() > 0 && source.capability != cuda_capability()) {
    source.capability.reset();
    result.artifact.payload = compile_cuda(std::move(source)).cubin;
  }
  result.artifact.ptx = std::move(compiled.ptx);
  result.kernel = std::move(compiled.kernel);
}

void build_launcher(const CudaSource& source, ManifestSource::Build& result) {
  const auto build_for = [&](int capability) {
    std::vector<std::string> options = source.options;
    options.push_back("-I" + (source.file.parent_path() / ".").string());
    return cudart::Build({{source.file},
                          options,
                          capability,
                          true,
                          cudart::Build::entry_pointer_to(
                              source.entry, line_directive(source.entry_file, source.entry_line))});
  };
  const cudart::Build build =
      build_for(source.capability.value_or(sim::Architecture::h100().capability));
  const auto* function = find_named(build.functions(), cudart::kEntryPointer);
  if (function == nullptr) throw BuildError("{} is not a function", source.entry);
  result.kernel = {cudart::kEntryFunction, source.entry, function->parameters};
  if (function->result.kinds == 0 && function->result.type != "void")
    throw BuildError("{} returns {}, and only a number or a pointer can be taken", source.entry,
                     function->result.type);
  result.program = build.for_simulator();
  result.artifact.format = ArtifactFormat::cuda_library;
  // That of the simulator has a name that follows from its contents too, for the fingerprint.
  result.artifact.payload =
      count_gpus() > 0 ? build_for(cuda_capability()).for_gpu() : result.program->file;
}

}  // namespace

TextPattern::TextPattern(std::string_view text, const Origin& origin,
                         const std::vector<std::string>& names) {
  for (size_t open = text.find('{'); open != std::string_view::npos; open = text.find('{')) {
    const size_t close = text.find('}', open);
    if (close == std::string_view::npos)
      throw InputError("{}", origin.says("a '{' is never closed"));
    pieces_.emplace_back(text.substr(0, open));
    holes_.emplace_back(std::string(text.substr(open + 1, close - open - 1)), origin, names);
    text.remove_prefix(close + 1);
  }
  pieces_.emplace_back(text);
}

std::string TextPattern::fill(const Bindings& bindings) const {
  std::string text = pieces_.front();
  for (size_t i = 0; i < holes_.size(); ++i)
    text += fmt::to_string(holes_[i].evaluate(bindings)) + pieces_[i + 1];
  return text;
}

std::filesystem::path path_in(const Setting& setting) {
  std::filesystem::path path = setting.origin.file.parent_path() / setting.text();
  if (std::error_code ignored; !exists(path, ignored))
    setting.fail("{}: there is no {}", setting.name, path.string());
  return path;
}

ManifestSource ManifestSource::read(const Setting& manifest,
                                    const std::vector<std::string>& names) {
  const Setting named = manifest.at("source");
  const Setting entry = manifest.at("entry");
  ManifestSource source{.kind = kind_named_by(named),
                        .file = path_in(named),
                        .entry = {entry.text(), entry.origin, names},
                        .entry_origin = entry.origin};
  try {
    if (!is_regular_file(source.file)) throw InputError("it is not a regular file");
    source.contents = read_contents(source);
    if (source.kind == ptx || source.kind == cubin) kernels_in(source);
  } catch (const InputError& error) {
    named.fail("{}: {}", named.text(), error.what());
  }
  for (const char* key : {"defines", "include", "options"}) {
    if (const std::optional<Setting> setting = manifest.find(key); setting && source.kind != cuda)
      setting->fail("{} is for a .cu source, and {} is already compiled", key, named.text());
  }
  if (const std::optional<Setting> defines = manifest.find("defines")) {
    for (const Setting& define : defines->members())
      source.defines[define.name] = read_define(define, names);
  }
  if (const std::optional<Setting> folders = manifest.find("include")) {
    for (const Setting& folder : folders->items())
      source.options.push_back("-I" + path_in(folder).string());
  }
  if (const std::optional<Setting> options = manifest.find("options")) {
    for (const Setting& option : options->items()) source.options.push_back(option.text());
  }
  if (source.kind == ptx) source.numbers = numbers_compared_in_ptx(source.contents);
  if (source.kind != cuda) {
    source.capability = capability_for(manifest, source);
    return source;
  }
  const std::vector<std::string> texts =
      read_user_code(source.file, source.contents, source.options);
  const std::vector<Declaration> meant = declarations_of(entry.text(), texts);
  source.scope = omitted_scope(entry.text(), meant);
  source.is_launcher = !manifest.find("grid") && !manifest.find("block") &&
                       (meant.empty() || !std::ranges::all_of(meant, &Declaration::is_kernel));
  source.capability = capability_for(manifest, source);
  for (const std::string& text : texts) source.numbers.merge(numbers_in_source(text));
  for (const std::string& option : source.options) {
    if (option.starts_with("-D")) source.numbers.merge(numbers_in_source(option));
  }
  return source;
}

std::string ManifestSource::build_key(const Bindings& bindings) const {
  std::string key = entry.fill(bindings);
  for (const auto& define : defines) key += "\n" + define.second.fill(bindings);
  return key;
}

ManifestSource::Build ManifestSource::build(const Bindings& bindings, Processor processor) const {
  Build result{{.target = file.string(),
                .format = ArtifactFormat::cuda_module,
                .entry_name = entry.fill(bindings),
                .payload = contents}};
  Artifact& artifact = result.artifact;
  if (kind == library) {
    artifact.format =
        processor == Processor::cpu ? ArtifactFormat::host_library : ArtifactFormat::cuda_library;
    artifact.payload = absolute(file).string();
  } else if (kind == cuda) {
    CudaSource source{
        file,    contents,  scope + artifact.entry_name, entry_origin.file, entry_origin.line,
        options, capability};
    for (const auto& [name, value] : defines)
      source.options.push_back(fmt::format("-D{}={}", name, value.fill(bindings)));
    is_launcher ? build_launcher(source, result) : build_kernel(std::move(source), result);
  } else {
    result.kernel = find_kernel(*this, artifact.entry_name);
    if (kind == ptx) artifact.ptx = contents;
  }
  if (result.kernel) artifact.entry_name = result.kernel->symbol;
  artifact.fingerprint =
      (kind == library ? contents : digest(artifact.payload)) + artifact.entry_name;
  return result;
}

std::string ManifestSource::digest_of_text() const {
  if (kind != cuda) return "";
  std::string all;
  for (const std::string& text : read_user_code(file, contents, options)) all += text;
  std::erase_if(all, [](unsigned char c) { return std::isspace(c) != 0; });
  return digest(all);
}

}  // namespace assay
