#include "properties/subjects/manifest/source.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "core/base/util/files.h"
#include "core/base/util/hash.h"
#include "core/base/util/text.h"
#include "core/device/toolkit/nvrtc.h"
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
  const auto packed = [](std::string text) {
    std::erase(text, ' ');
    return text;
  };
  std::vector<std::string> names;
  for (const ModuleKernel& kernel : kernels_in(source)) {
    if (kernel.symbol == entry || packed(kernel.name) == packed(entry)) return kernel;
    names.push_back(kernel.name);
  }
  throw BuildError(
      "{}", source.entry_origin.says(fmt::format("{} has no kernel '{}'{}", source.file.string(),
                                                 entry, suggestion(entry, names))));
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
  if (source.kind != cuda) return source;
  for (const std::string& text : read_user_code(source.file, source.contents, source.options))
    source.numbers.merge(numbers_in_source(text));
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
    CudaSource source{file,   contents, artifact.entry_name, entry_origin.file, entry_origin.line,
                      options};
    for (const auto& [name, value] : defines)
      source.options.push_back(fmt::format("-D{}={}", name, value.fill(bindings)));
    CompiledCuda compiled = compile_cuda(std::move(source));
    artifact.payload = std::move(compiled.cubin);
    artifact.ptx = std::move(compiled.ptx);
    result.kernel = std::move(compiled.kernel);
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
