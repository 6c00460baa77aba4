#include "core/device/toolkit/nvcc_driver.h"

#include <dlfcn.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <regex>

#include "core/base/util/spawn.h"
#include "core/base/util/text.h"
#include "core/device/toolkit/build_cache.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

/// What the user has named comes before what the system has.
std::vector<fs::path> nvcc_candidates() {
  std::vector<fs::path> programs;
  for (const char* name : {"CUDA_HOME", "CUDA_PATH"}) {
    if (!variable(name).empty()) programs.push_back(fs::path(variable(name)) / "bin/nvcc");
  }
  for (const std::string_view folder : split(variable("PATH"), ':')) {
    if (!folder.empty()) programs.push_back(fs::path(folder) / "nvcc");
  }
  programs.emplace_back("/usr/local/cuda/bin/nvcc");
  for (const fs::path& root : toolkits_from_pip()) programs.push_back(root / "bin/nvcc");
  return programs;
}

std::string replaced(std::string text, std::string_view old, std::string_view fresh) {
  for (size_t at = 0; (at = text.find(old, at)) != std::string::npos; at += fresh.size())
    text.replace(at, old.size(), fresh);
  return text;
}

/// The prerequisites of a makefile's rule.
std::vector<std::string> prerequisites_in(const std::string& rule) {
  std::vector<std::string> files(1);
  for (size_t at = rule.find(':') + 1; at < rule.size(); ++at) {
    const bool is_escape = (rule[at] == '\\' && (rule[at + 1] == ' ' || rule[at + 1] == '#')) ||
                           (rule[at] == '$' && rule[at + 1] == '$');
    if (is_escape) {
      files.back() += rule[++at];
    } else if (rule[at] == ' ' || rule[at] == '\n' || (rule[at] == '\\' && rule[at + 1] == '\n')) {
      files.emplace_back();
    } else {
      files.back() += rule[at];
    }
  }
  std::erase(files, "");
  return files;
}

/// The user's own objects and libraries, as far as these options tell where they are.
std::vector<fs::path> libraries_named_by(const std::vector<std::string>& options) {
  std::vector<fs::path> files;
  for (const std::string& option : options) {
    if (!option.starts_with('-')) files.emplace_back(option);
    for (const std::string& folder : options) {
      if (option.starts_with("-l") && folder.starts_with("-L"))
        files.push_back(fs::path(folder.substr(2)) / fmt::format("lib{}.a", option.substr(2)));
    }
  }
  std::erase_if(files, [](const fs::path& file) { return access(file.c_str(), R_OK) != 0; });
  return files;
}

/// nvcc hands its arguments to a shell, and splits them at commas. So the user's macros go into a
/// file of the preprocessor's options, and the user's folders are reached through links with plain
/// names.
class Compilation {
 public:
  Compilation(const NvccSource& source, const TemporaryFolder& folder) : folder_(folder) {
    const std::string name = source.file.filename();
    if (name.find_first_of("\"\n") != std::string::npos)
      throw InputError("no compiler takes a file with a quote or a line break in its name: {:?}",
                       name);
    const std::string extension = source.file.extension();
    const bool is_for_host =
        std::ranges::count(std::array{".c", ".cc", ".cpp", ".cxx"}, extension) > 0;
    const std::string whole = folder / ("assay_glue" + (is_for_host ? extension : ".cu"));
    write_file(whole, fmt::format("#include \"{}/{}\"\n{}", link(source.file.parent_path()), name,
                                  source.epilogue));
    arguments = {whole,
                 "-o",
                 folder / kBuildOutput,
                 "-MD",
                 "-MF",
                 folder / "inputs",
                 "-Xcompiler",
                 "@" + folder / "options"};
    for (auto at = source.options.begin(); at != source.options.end(); ++at) {
      const std::string flag = at->substr(0, 2);
      if (flag != "-I" && flag != "-D" && flag != "-U") {
        arguments.push_back(*at);
        continue;
      }
      const std::string value =
          *at == flag && at + 1 != source.options.end() ? *++at : at->substr(2);
      add_for_preprocessor(flag + (flag == "-I" ? link(value) : value));
    }
    write_file(folder / "options", preprocessor_);
  }

  std::string with_real_folders(std::string text) const {
    for (const auto& [link, real] : links_)
      text = replaced(std::move(text), fmt::format("{}/", link), (real / "").string());
    return text;
  }

  std::vector<fs::path> inputs() const {
    std::vector<fs::path> files;
    for (const std::string& file : prerequisites_in(read_file(folder_ / "inputs"))) {
      if (const std::string real = with_real_folders(file); !real.starts_with(folder_ / ""))
        files.push_back(fs::absolute(real));
    }
    return files;
  }

  std::vector<std::string> arguments;

 private:
  void add_for_preprocessor(std::string_view option) {
    for (const char letter : option) preprocessor_ += {'\\', letter};
    preprocessor_ += '\n';
  }

  std::string link(const fs::path& real) {
    const std::string name = folder_ / std::to_string(links_.size());
    std::error_code ignored;
    fs::create_directory_symlink(absolute(real / ".", ignored), name, ignored);
    links_.emplace_back(name, real);
    // So that __FILE__ is as the user would see it.
    if (real.string().find('=') == std::string::npos)
      add_for_preprocessor(fmt::format("-fmacro-prefix-map={}/={}", name, (real / "").string()));
    return name;
  }

  const TemporaryFolder& folder_;
  std::vector<std::pair<std::string, fs::path>> links_;
  std::string preprocessor_;
};

}  // namespace

std::vector<fs::path> toolkits_from_pip() {
  std::vector<fs::path> sites;
  std::error_code ignored;
  // The module is site-packages/assay/_engine.so, and the command site-packages/assay/bin/assay.
  if (Dl_info own{}; dladdr(reinterpret_cast<void*>(&toolkits_from_pip), &own) != 0)
    sites.push_back(fs::path(own.dli_fname).parent_path().parent_path());
  sites.push_back(
      fs::read_symlink("/proc/self/exe", ignored).parent_path().parent_path().parent_path());
  for (const char* name : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (variable(name).empty()) continue;
    for (const auto& entry : fs::directory_iterator(fs::path(variable(name)) / "lib", ignored)) {
      if (entry.path().filename().string().starts_with("python3"))
        sites.push_back(entry.path() / "site-packages");
    }
  }
  std::vector<fs::path> roots;
  for (const fs::path& site : sites) {
    for (const char* package : {"nvidia/cu13", "nvidia/cuda_nvrtc"}) {
      if (exists(site / package, ignored)) roots.push_back(site / package);
    }
  }
  return roots;
}

const Nvcc* Nvcc::find() {
  static const std::optional<Nvcc> found = []() -> std::optional<Nvcc> {
    static const std::regex version(R"(, V([\d.]+))");
    for (const fs::path& program : nvcc_candidates()) {
      if (access(program.c_str(), X_OK) != 0) continue;
      const Completed nvcc = run_to_completion({program, "--version"});
      if (std::smatch match; std::regex_search(nvcc.out, match, version))
        return Nvcc(fs::absolute(program), match.str(1));
    }
    return std::nullopt;
  }();
  return found ? &*found : nullptr;
}

const Nvcc& Nvcc::get() {
  if (find() == nullptr) throw Unavailable("host code needs nvcc and g++: {}", how_to_get());
  return *find();
}

std::string Nvcc::how_to_get() {
  return "put nvcc on the PATH, or set CUDA_HOME, or run `pip install "
         "'cuda-toolkit[nvcc,cudart,cccl,nvrtc]'` in assay's environment";
}

std::string Nvcc::describe() const {
  const bool is_from_pip = root().parent_path().filename() == "nvidia";
  return fmt::format("nvcc {}, from {}, at {}", version_, is_from_pip ? "pip" : "the toolkit",
                     program_.string());
}

std::string Nvcc::key_for(const std::vector<std::string>& options) const {
  std::error_code ignored;
  std::string key =
      fmt::format("{}\n{}\n{}", describe(), fs::current_path(ignored).string(), options);
  for (const char* name : {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH",
                           "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"})
    key += fmt::format("\n{}", variable(name));
  return key;
}

void Nvcc::run(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), {program_, "-w"});
  const Completed nvcc = run_to_completion(arguments, {"LC_ALL=C"});
  if (nvcc.status != 0) throw NvccFailure("{}{}", nvcc.out, nvcc.err);
}

fs::path Nvcc::compile(const NvccSource& source, const std::string& phase) const {
  const std::string key = fmt::format("{}\n{}\n{}\n{}", key_for(source.options), phase,
                                      source.file.string(), source.epilogue);
  return cached_build(key, [&](const TemporaryFolder& folder) {
    Compilation compilation(source, folder);
    compilation.arguments.push_back(phase);
    try {
      run(compilation.arguments);
    } catch (const NvccFailure& failure) {
      throw NvccFailure("{}", compilation.with_real_folders(failure.what()));
    }
    return compilation.inputs();
  });
}

fs::path Nvcc::combine(const std::vector<std::pair<std::string, fs::path>>& files,
                       const std::string& text, const std::vector<std::string>& options) const {
  std::string key = fmt::format("{}\n{}", key_for(options), text);
  for (const auto& [name, file] : files) key += fmt::format("\n{} {}", name, file.string());
  return cached_build(key, [&](const TemporaryFolder& folder) {
    std::vector<std::string> arguments{"-o", folder / kBuildOutput};
    std::vector<fs::path> inputs;
    if (!text.empty()) write_file(arguments.emplace_back(folder / "assay_glue.cpp"), text);
    for (const auto& [name, file] : files)
      fs::create_symlink(inputs.emplace_back(file), arguments.emplace_back(folder / name));
    arguments.insert(arguments.end(), options.begin(), options.end());
    run(arguments);
    std::ranges::move(libraries_named_by(options), std::back_inserter(inputs));
    return inputs;
  });
}

std::string first_errors(std::string_view log) {
  constexpr int kMostErrors = 3;
  constexpr int kMostLines = 40;
  std::string text;
  int errors = 0;
  for (int lines = 0; const std::string_view whole : split(log, '\n')) {
    std::string line(whole);
    // NVRTC's own table of the names asked for only repeats what is wrong with the entry.
    if (line.starts_with("__nv_name_map") && errors > 0) break;
    if (trimmed(line).empty() || line.find(" detected in the compilation") != std::string::npos ||
        (line.find("assay_glue.c") != std::string::npos &&
         line.find("error") == std::string::npos) ||
        line == "compilation terminated.")
      continue;
    const size_t close = line.find("): ");
    if (const size_t open = line.rfind('(', close);
        !line.starts_with(' ') && close != std::string::npos && open != std::string::npos &&
        std::isdigit(static_cast<unsigned char>(line[open + 1])) != 0) {
      if (++errors > kMostErrors) break;
      line.erase(close, 1).replace(open, 1, ":");
    }
    if (++lines > kMostLines) break;
    text += (text.empty() ? "" : "\n  ") + line;
  }
  return text;
}

void fail_build(std::string_view log) {
  const auto quotes = [&](std::string_view text) {
    return log.find(text) != std::string_view::npos;
  };
  const std::string errors = first_errors(log);
  if (quotes(" open source file ") ||
      (quotes("fatal error: ") && quotes(": No such file or directory")))
    throw InputError("{}\n  a header is missing: add its folder to the include path", errors);
  if (quotes("Failed to preprocess host compiler properties") || quotes("unsupported GNU version"))
    throw Unavailable("nvcc needs a g++ that it supports: {}", errors);
  throw BuildError("{}", errors);
}

}  // namespace assay
