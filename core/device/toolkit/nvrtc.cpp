#include "core/device/toolkit/nvrtc.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/util/text.h"
#include "core/device/hardware.h"
#include "core/device/toolkit/host_macros.h"
#include "core/device/toolkit/nvcc.h"
#include "core/device/toolkit/nvcc_driver.h"
#include "core/device/toolkit/nvrtc_headers.h"
#include "core/device/toolkit/nvrtc_library.h"

namespace assay {
namespace {

class NvrtcProgram {
 public:
  NvrtcProgram(const std::string& text, const std::string& name) {
    std::vector<const char*> names;
    std::vector<const char*> texts;
    for (const auto& [header, contents] : kStandInHeaders) {
      names.push_back(header);
      texts.push_back(contents);
    }
    check(library_.call("nvrtcCreateProgram", &program_, text.c_str(), name.c_str(),
                        static_cast<int>(names.size()), texts.data(), names.data()));
  }
  NvrtcProgram(const NvrtcProgram&) = delete;
  NvrtcProgram& operator=(const NvrtcProgram&) = delete;
  ~NvrtcProgram() { destroy_(&program_); }

  void ask_for(const std::string& name) {
    check(library_.call("nvrtcAddNameExpression", program_, name.c_str()));
  }
  bool compile(const std::vector<std::string>& options) {
    std::vector<const char*> words;
    for (const std::string& option : options) words.push_back(option.c_str());
    const int result = library_.call("nvrtcCompileProgram", program_,
                                     static_cast<int>(words.size()), words.data());
    if (result != 0 && result != kWrongSource && result != kInvalidOption) {
      throw Unavailable("NVRTC could not compile: {} {}", library_.describe(result),
                        trimmed(fetch_text("ProgramLog")));
    }
    return result == 0;
  }
  std::string symbol_of(const std::string& name) const {
    const char* symbol = nullptr;
    check(library_.call("nvrtcGetLoweredName", program_, name.c_str(), &symbol));
    return symbol;
  }
  /// `what` is "CUBIN", "PTX" or "ProgramLog".
  std::string fetch(const std::string& what) const {
    size_t size = 0;
    check(library_.call(("nvrtcGet" + what + "Size").c_str(), program_, &size));
    std::string bytes(size, '\0');
    if (size > 0) check(library_.call(("nvrtcGet" + what).c_str(), program_, bytes.data()));
    return bytes;
  }
  /// Without the zero that ends it.
  std::string fetch_text(const std::string& what) const {
    std::string text = fetch(what);
    if (text.ends_with('\0')) text.pop_back();
    return text;
  }

 private:
  static constexpr int kOutOfMemory = 1;
  static constexpr int kInvalidOption = 5;
  static constexpr int kWrongSource = 6;

  void check(int result) const {
    if (result == kOutOfMemory) throw Unavailable("NVRTC ran out of memory");
    if (result != 0) throw BuildError("NVRTC failed: {}", library_.describe(result));
  }

  const Nvrtc& library_ = Nvrtc::get();
  int (*destroy_)(void**) = library_.find<void**>("nvrtcDestroyProgram");
  void* program_ = nullptr;
};

bool has_only_nvcc() {
  try {
    Nvrtc::get();
    return false;
  } catch (const Unavailable&) {
    if (Nvcc::find() == nullptr) throw;
    return true;
  }
}

/// An NVRTC that does not know the GPU can still make PTX for the simulator.
std::string default_architecture(std::optional<int> wanted) {
  constexpr int kHopper = 90;
  const int own = count_gpus() > 0 ? cuda_capability() : kHopper;
  const int capability =
      wanted.value_or(has_only_nvcc() || Nvrtc::get().supports(own) ? own : kHopper);
  // The suffix adds the instructions that only this one architecture has.
  return fmt::format("-arch=sm_{}{}", capability, capability >= kHopper ? "a" : "");
}

CompilerOutput run_nvrtc(const CudaSource& source) {
  NvrtcProgram program(source.text + probe_declaration(source), source.file.string());
  program.ask_for(source.entry);
  program.ask_for(std::string(kProbe));
  std::vector<std::string> options = source.options;
  options.insert(options.end(), {"-default-device", "-w", "-lineinfo",
                                 fmt::format("--pre-include={}", kPreludeName),
                                 "-I" + (source.file.parent_path() / ".").string()});
  for (const std::filesystem::path& folder : Nvrtc::get().include_folders())
    options.push_back("-I" + folder.string());
  if (!program.compile(options)) return {.log = program.fetch_text("ProgramLog")};
  return {true,
          "",
          program.fetch("CUBIN"),
          program.fetch_text("PTX"),
          program.symbol_of(source.entry),
          program.symbol_of(std::string(kProbe))};
}

/// What in the source NVRTC refuses though nvcc may take it, or nothing.
std::string_view beyond_nvrtc(const CudaSource& source, std::string_view log) {
  const auto quotes = [&](std::string_view text) {
    return log.find(text) != std::string_view::npos;
  };
  if (quotes("\xef\xbb\xbf")) return "a header with a byte-order mark";
  if (quotes(" open source file ") && quotes("#include <")) return "this header";
  if (quotes("unrecognized option") && (quotes("--expt-") || quotes("-extended-lambda")))
    return "this option";
  if (source.text.find("<<<") != std::string::npos) return "host code";
  return "";
}

[[noreturn]] void fail_lacking_nvcc(std::string_view problem, std::string_view cause,
                                    const std::optional<CompilerOutput>& nvcc) {
  throw Unavailable("{}\n  {} needs nvcc and g++, as NVRTC does not take it: {}", problem, cause,
                    nvcc ? std::string(trimmed(nvcc->log)) : Nvcc::how_to_get());
}

CompilerOutput compile_with_either(const CudaSource& source) {
  if (has_only_nvcc()) {
    CompilerOutput only = *run_nvcc(source);
    if (!only.has_compiled) fail_build(only.log);
    return only;
  }
  CompilerOutput first = run_nvrtc(source);
  const std::string_view macro = first.has_compiled ? find_host_macro(source) : "";
  if (first.has_compiled && macro.empty()) return first;
  std::optional<CompilerOutput> second = run_nvcc(source);
  if (second && second->has_compiled) return std::move(*second);
  const bool has_read_source = second && second->log.find("error: ") != std::string::npos;
  if (first.has_compiled) {
    // What nvcc refuses can be meant only for NVRTC.
    if (has_read_source || (second && second->log.find("Unknown option") != std::string::npos))
      return first;
    fail_lacking_nvcc(fmt::format("{} depends on {}", source.file.string(), macro), "that macro",
                      second);
  }

  const std::string errors = first_errors(first.log);
  if (!has_read_source && first.log.find(" open source file ") != std::string::npos &&
      !has_every_header(Nvrtc::get().include_folders())) {
    throw Unavailable("{}\n  this NVRTC lacks some of the toolkit's headers: {}", errors,
                      how_to_get_nvrtc());
  }
  const std::string_view cause = beyond_nvrtc(source, first.log);
  // Only nvcc can tell a header that is missing from one that NVRTC does not have.
  const bool lacks_header = first.log.find(" open source file ") != std::string::npos;
  if (has_read_source && (lacks_header || !cause.empty())) fail_build(second->log);
  if (cause.empty()) fail_build(first.log);
  fail_lacking_nvcc(errors, cause, second);
}

}  // namespace

CompiledCuda compile_cuda(CudaSource source) {
  const auto names_architecture = [](const std::string& word) {
    return word.starts_with("-arch") || word.starts_with("--gpu-architecture");
  };
  if (std::ranges::none_of(source.options, names_architecture))
    source.options.push_back(default_architecture(source.capability));
  CompilerOutput output = compile_with_either(source);
  CompiledCuda compiled{
      std::move(output.cubin), std::move(output.ptx), {output.entry, source.entry}};
  if (compiled.cubin.empty())
    throw BuildError("the options must name a real architecture, such as -arch=sm_90");
  // "void assay_probe<void (*)(float*, int)>()"
  const std::string probed = demangled(output.probe);
  constexpr std::string_view kBefore = "(*)(";
  const size_t open = probed.find(kBefore);
  if (open == std::string::npos) throw BuildError("{} is not a kernel", source.entry);
  const size_t first = open + kBefore.size();
  compiled.kernel.signature =
      parse_cpp_parameters(probed.substr(first, probed.rfind(')', probed.rfind('>')) - first));
  return compiled;
}

std::string describe_nvrtc() {
  const Nvrtc& library = Nvrtc::get();
  if (has_every_header(library.include_folders())) return "NVRTC " + library.version();
  return fmt::format("NVRTC {}, without some of the toolkit's headers: {}", library.version(),
                     how_to_get_nvrtc());
}

}  // namespace assay
