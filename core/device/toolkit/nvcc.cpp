#include "core/device/toolkit/nvcc.h"

#include <algorithm>

#include "core/base/util/files.h"
#include "core/device/toolkit/nvcc_driver.h"
#include "core/ptx/lexer.h"

namespace assay {

std::string line_directive(const std::filesystem::path& file, int64_t line) {
  // The compilers write this name into the PTX, which must be ASCII.
  std::string name = file.string();
  std::ranges::replace_if(
      name, [](char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; }, '?');
  return fmt::format("#line {} \"{}\"", line, name);
}

std::string probe_declaration(const CudaSource& source) {
  return fmt::format(
      "\n{}\ntypedef decltype(&{}) assay_entry;\n"
      "template <class> __global__ void assay_probe() {{}}\n",
      line_directive(source.entry_file, source.entry_line), source.entry);
}

std::optional<CompilerOutput> run_nvcc(const CudaSource& source) {
  const Nvcc* nvcc = Nvcc::find();
  if (nvcc == nullptr) return std::nullopt;
  // The addresses make nvcc build both kernels, and spell out their names.
  NvccSource whole{source.file,
                   fmt::format("{}__device__ void* assay_kernels[] = {{(void*)&{}, (void*)&{}}};\n",
                               probe_declaration(source), source.entry, kProbe),
                   {"-lineinfo", "-I" + (source.file.parent_path() / ".").string()}};
  std::vector<std::string> for_ptxas{"-cubin", "-lineinfo"};
  for (auto at = source.options.begin(); at != source.options.end(); ++at) {
    whole.options.push_back(*at);
    const std::string flag = at->substr(0, 2);
    if (flag != "-I" && flag != "-D") for_ptxas.push_back(*at);
    if ((*at == "-I" || *at == "-D") && at + 1 != source.options.end())
      whole.options.push_back(*++at);
  }
  CompilerOutput output;
  try {
    const std::filesystem::path ptx = nvcc->compile(whole, "-ptx");
    output.cubin = read_file(nvcc->combine({{"kernel.ptx", ptx}}, "", for_ptxas));
    output.ptx = read_file(ptx);
  } catch (const NvccFailure& failure) {
    return CompilerOutput{.log = failure.what()};
  }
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

}  // namespace assay
