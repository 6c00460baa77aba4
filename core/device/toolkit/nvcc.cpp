#include "core/device/toolkit/nvcc.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/util/files.h"
#include "core/base/util/spawn.h"
#include "core/ptx/lexer.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

/// Nothing if there is no nvcc.
std::optional<Completed> call_nvcc(std::vector<std::string> arguments) {
  std::vector<fs::path> programs;
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* root = std::getenv(variable)) programs.push_back(fs::path(root) / "bin/nvcc");
  }
  programs.insert(programs.end(), {"nvcc", "/usr/local/cuda/bin/nvcc"});
  arguments.emplace(arguments.begin());
  for (const fs::path& program : programs) {
    arguments.front() = program;
    try {
      return run_to_completion(arguments);
    } catch (const Unavailable&) {
      continue;
    }
  }
  return std::nullopt;
}

/// nvcc hands its arguments to a shell, and splits them at commas. So the user's macros go into a
/// file, and the user's folders are reached through links with plain names.
class NvccJob {
 public:
  explicit NvccJob(const CudaSource& source) {
    std::string text;
    link(source.file.parent_path());
    for (const std::string& option : source.options) {
      if (option.starts_with("-D")) {
        const size_t equals = option.find('=');
        text += fmt::format("#define {} {}\n", option.substr(2, equals - 2),
                            equals == std::string::npos ? "1" : option.substr(equals + 1));
      } else if (option.starts_with("-I") && option.size() > 2) {
        link(option.substr(2));
      } else {
        options_.push_back(option);
      }
    }
    // The addresses make nvcc build both kernels, and spell out their names.
    text += fmt::format(
        "#include \"0/{}\"\n{}__device__ void* assay_kernels[] = {{(void*)&{}, (void*)&{}}};\n",
        source.file.filename().string(), probe_declaration(source), source.entry, kProbe);
    write_file(folder_ / "all.cu", text);
  }

  std::optional<CompilerOutput> run() const {
    CompilerOutput output;
    for (const auto& [from, to] : {std::pair{"cu", "ptx"}, {"ptx", "cubin"}}) {
      std::vector<std::string> arguments{"-w",       "-lineinfo", fmt::format("-{}", to),
                                         file(from), "-o",        file(to)};
      arguments.insert(arguments.end(), options_.begin(), options_.end());
      const std::optional<Completed> nvcc = call_nvcc(arguments);
      if (!nvcc) return std::nullopt;
      output.log = with_real_folders(nvcc->out + nvcc->err);
      if (nvcc->status != 0) return output;
    }
    output.cubin = read_file(file("cubin"));
    output.ptx = read_file(file("ptx"));
    // .global .u64 assay_kernels[2] = {entry, probe};
    const std::vector<ptx::Token> tokens = ptx::tokenize(output.ptx);
    const auto table = std::ranges::find(tokens, "assay_kernels", &ptx::Token::text);
    for (auto at = table; at != tokens.end() && at->text != ";"; ++at) {
      if (at != table && at->kind == ptx::Token::word)
        (output.entry.empty() ? output.entry : output.probe) = at->text;
    }
    output.has_compiled = !output.probe.empty();
    return output;
  }

 private:
  std::string file(std::string_view extension) const {
    return folder_ / fmt::format("all.{}", extension);
  }

  void link(const fs::path& folder) {
    const std::string name = folder_ / std::to_string(linked_.size());
    std::error_code ignored;
    fs::create_directory_symlink(absolute(folder / ".", ignored), name, ignored);
    options_.push_back("-I" + name);
    linked_.push_back(folder);
  }

  std::string with_real_folders(std::string log) const {
    for (size_t i = 0; i < linked_.size(); ++i) {
      const std::string link = folder_ / fmt::format("{}/", i);
      const std::string real = linked_[i] / "";
      for (size_t at = 0; (at = log.find(link, at)) != std::string::npos; at += real.size())
        log.replace(at, link.size(), real);
    }
    return log;
  }

  TemporaryFolder folder_;
  std::vector<fs::path> linked_;
  std::vector<std::string> options_;
};

}  // namespace

std::string probe_declaration(const CudaSource& source) {
  // The compilers write this name into the PTX, which must be ASCII.
  std::string file = source.entry_file.string();
  std::ranges::replace_if(
      file, [](char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; }, '?');
  return fmt::format(
      "\n#line {} \"{}\"\ntypedef decltype(&{}) assay_entry;\n"
      "template <class> __global__ void assay_probe() {{}}\n",
      source.entry_line, file, source.entry);
}

std::optional<CompilerOutput> run_nvcc(const CudaSource& source) { return NvccJob(source).run(); }

}  // namespace assay
