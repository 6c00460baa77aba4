#include "core/runtime/nvrtc.h"

#include <dlfcn.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/runtime/device.h"
#include "core/runtime/nvrtc_headers.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

/// The library's C interface, declared here so that assay builds without the toolkit. Each
/// function gives 0 for success.
class Nvrtc {
 public:
  static const Nvrtc& get() {
    static const Nvrtc library;
    return library;
  }

  template <class... Args>
  auto find(const char* name) const {
    const auto function = reinterpret_cast<int (*)(Args...)>(dlsym(handle_, name));
    if (!function) throw Unavailable("NVRTC is too old: it lacks {}", name);
    return function;
  }
  template <class... Args>
  int call(const char* name, Args... args) const {
    return find<Args...>(name)(args...);
  }

  /// The toolkit's headers, which lie beside the library.
  std::vector<fs::path> include_folders() const {
    Dl_info place{};
    dladdr(dlsym(handle_, "nvrtcVersion"), &place);
    std::error_code ignored;
    const fs::path folder = fs::canonical(place.dli_fname, ignored).parent_path();
    for (const fs::path& headers :
         {folder / "../include", folder / "../../include", folder / "../../cuda_runtime/include"}) {
      if (exists(headers / "cuda_fp16.h", ignored)) return {headers, headers / "cccl"};
    }
    return {};
  }

 private:
  Nvrtc() {
    std::vector<fs::path> folders;
    for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
      if (const char* root = std::getenv(variable))
        folders.insert(folders.end(), {fs::path(root) / "lib64", fs::path(root) / "lib"});
    }
    folders.insert(folders.end(), {"", "/usr/local/cuda/lib64"});
    for (const fs::path& folder : folders) {
      for (const char* name : {"libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12"}) {
        handle_ = dlopen((folder / name).c_str(), RTLD_NOW);
        if (handle_) return;
      }
    }
    throw Unavailable(
        "a .cu file needs the CUDA toolkit's libnvrtc.so, which was not found: set CUDA_HOME");
  }

  void* handle_ = nullptr;
};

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
    return library_.call("nvrtcCompileProgram", program_, static_cast<int>(words.size()),
                         words.data()) == 0;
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

 private:
  static void check(int result) {
    if (result != 0) throw BuildError("NVRTC failed with code {}", result);
  }

  const Nvrtc& library_ = Nvrtc::get();
  int (*destroy_)(void**) = library_.find<void**>("nvrtcDestroyProgram");
  void* program_ = nullptr;
};

std::string default_architecture() {
  constexpr int kHopper = 90;
  int capability = kHopper;
  try {
    capability = cuda_capability();
  } catch (const Unavailable&) {
    capability = kHopper;
  }
  // The suffix adds the instructions that only this one architecture has.
  return fmt::format("-arch=sm_{}{}", capability, capability >= kHopper ? "a" : "");
}

/// The first few errors, with "file(12):" as "file:12:".
std::string first_errors(std::string_view log) {
  constexpr int kMostErrors = 3;
  std::string text;
  int errors = 0;
  for (const std::string_view whole : split(log.substr(0, log.find('\0')), '\n')) {
    std::string line(whole);
    // NVRTC's own table of the names asked for only repeats what is wrong with the entry.
    if (line.starts_with("__nv_name_map") && errors > 0) break;
    if (trimmed(line).empty() || line.find(" detected in the compilation") != std::string::npos)
      continue;
    const size_t close = line.find("): ");
    if (const size_t open = line.rfind('(', close);
        !line.starts_with(' ') && close != std::string::npos && open != std::string::npos) {
      if (++errors > kMostErrors) break;
      line.erase(close, 1).replace(open, 1, ":");
    }
    text += (text.empty() ? "" : "\n  ") + line;
  }
  return text;
}

}  // namespace

CompiledCuda compile_cuda(const CudaSource& source) {
  // An extern "C" symbol says nothing of its parameters, but a template over its type does.
  const std::string probe = "assay_probe<assay_entry>";
  NvrtcProgram program(
      fmt::format("{}\n#line {} {:?}\ntypedef decltype(&{}) assay_entry;\n"
                  "template <class> __global__ void assay_probe() {{}}\n",
                  source.text, source.entry_line, source.entry_file.string(), source.entry),
      source.file.string());
  program.ask_for(source.entry);
  program.ask_for(probe);

  std::vector<std::string> options = source.options;
  const auto names_architecture = [](const std::string& word) {
    return word.starts_with("-arch") || word.starts_with("--gpu-architecture");
  };
  if (std::ranges::none_of(options, names_architecture)) options.push_back(default_architecture());
  options.insert(options.end(), {"-default-device", "-w", "-lineinfo",
                                 fmt::format("--pre-include={}", kPreludeName),
                                 "-I" + (source.file.parent_path() / ".").string()});
  for (const fs::path& folder : Nvrtc::get().include_folders())
    options.push_back("-I" + folder.string());
  if (!program.compile(options)) {
    const bool has_host_code = source.text.find("<<<") != std::string::npos;
    throw BuildError(
        "{}{}", first_errors(program.fetch("ProgramLog")),
        has_host_code
            ? "\n  NVRTC takes device code only: put host code under #ifndef __CUDACC_RTC__"
            : "");
  }
  CompiledCuda compiled{program.fetch("CUBIN"),
                        program.fetch("PTX"),
                        {program.symbol_of(source.entry), source.entry}};
  if (compiled.cubin.empty())
    throw BuildError("the options must name a real architecture, such as -arch=sm_90");
  // "void assay_probe<void (*)(float*, int)>()"
  const std::string probed = demangled(program.symbol_of(probe));
  constexpr std::string_view kBefore = "(*)(";
  const size_t open = probed.find(kBefore);
  if (open == std::string::npos) throw BuildError("{} is not a kernel", source.entry);
  const size_t first = open + kBefore.size();
  compiled.kernel.signature =
      parse_cpp_parameters(probed.substr(first, probed.rfind(')', probed.rfind('>')) - first));
  return compiled;
}

std::string describe_nvrtc() {
  int major = 0;
  int minor = 0;
  Nvrtc::get().call("nvrtcVersion", &major, &minor);
  return fmt::format("NVRTC {}.{}", major, minor);
}

}  // namespace assay
