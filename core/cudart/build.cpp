#include "core/cudart/build.h"

#include <algorithm>
#include <regex>

#include "core/base/util/files.h"
#include "core/base/util/parallel.h"
#include "core/base/util/text.h"
#include "core/cudart/wrappers.h"
#include "core/device/hardware.h"
#include "core/device/toolkit/nvcc_driver.h"

namespace assay::cudart {
namespace {

namespace fs = std::filesystem;

using Words = std::vector<std::string>;

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

bool names_library(const std::string& flag) {
  if (!flag.starts_with('-'))
    return is_among(fs::path(flag).extension().string(), {".o", ".a", ".so"});
  return (flag.starts_with("-l") && flag != "-lineinfo") || flag.starts_with("-L");
}

/// A user's options, by the step that needs each.
struct SortedOptions {
  Words compile;
  Words link;
  /// Those that say what device code is made, which a link for a GPU needs too.
  Words device;
  bool names_architecture = false;
  bool is_relocatable = false;

  explicit SortedOptions(const Words& options) {
    for (auto at = options.begin(); at != options.end(); ++at) {
      const std::string flag = at->substr(0, at->find('='));
      const bool names_gpu = is_among(flag, {"-arch", "--gpu-architecture", "-code", "--gpu-code",
                                             "-gencode", "--generate-code"});
      const bool is_relocation = is_among(flag, {"-rdc", "--relocatable-device-code"});
      const bool is_for_both =
          is_among(flag, {"-Xcompiler", "--compiler-options", "-ccbin", "--compiler-bindir"});
      const bool is_for_linker = is_among(flag, {"-Xlinker", "--linker-options", "-l", "-L"});
      // What is made, and with which runtime, is assay's to say.
      const bool is_dropped = is_among(flag, {"-o", "--output-file", "-cudart", "--cudart"});
      const bool has_value = names_gpu || is_relocation || is_for_both || is_for_linker ||
                             is_dropped ||
                             is_among(flag, {"-I", "-D", "-U", "-include", "-isystem"});
      Words words{*at};
      if (has_value && *at == flag && at + 1 != options.end()) words.push_back(*++at);
      if (is_dropped || is_among(flag, {"-c", "-shared", "--shared"})) continue;
      if (flag == "-l" || flag == "-L") words = {flag + words.back()};
      const auto add_to = [&](Words& all) { all.insert(all.end(), words.begin(), words.end()); };
      const bool is_library = names_library(flag);
      if (is_for_both || is_for_linker || is_library) add_to(link);
      if (!is_for_linker && !is_library) add_to(compile);
      if (names_gpu || is_relocation) add_to(device);
      if (names_gpu) keep_ptx_of(words.back());
      names_architecture = names_architecture || names_gpu;
      if (is_relocation) is_relocatable = words.back().ends_with("true");
    }
  }

  /// A `-gencode` mostly asks for machine code alone, which the simulator cannot run.
  void keep_ptx_of(const std::string& word) {
    static const std::regex bare(R"(arch=(compute_\w+),code=sm_\w+$)");
    if (std::smatch match; std::regex_search(word, match, bare))
      compile.push_back(fmt::format("-gencode=arch={0},code={0}", match.str(1)));
  }
};

/// From Hopper on, the suffix adds the instructions that only this one architecture has.
std::string option_for(int capability) {
  return fmt::format("-gencode=arch=compute_{0}{1},code=[sm_{0}{1},compute_{0}{1}]", capability,
                     capability >= 90 ? "a" : "");
}

/// GCC then calls a function before each load and store. The stand-in has those, and the
/// sanitizer's own library is not linked. A copy or a fill that was inlined would have no call.
/// A function's frame is found by its frame pointer, as it returns.
constexpr const char* kInstruments =
    "-fsanitize=thread,-U__SANITIZE_THREAD__,--param=tsan-distinguish-volatile=1,"
    "-fno-builtin-memcpy,-fno-builtin-memmove,-fno-builtin-memset,"
    "-fno-omit-frame-pointer,-fno-optimize-sibling-calls";

bool any_has(const Words& words, std::string_view part) {
  return std::ranges::any_of(
      words, [&](const std::string& own) { return own.find(part) != std::string::npos; });
}

template <class Step>
fs::path built_by(const Step& step) {
  try {
    return step();
  } catch (const NvccFailure& failure) {
    fail_build(failure.what());
  }
}

/// The simulator links no device code, so CUDA files that may share theirs are compiled as one. If
/// their names clash they stay apart, and only a use of another file's code is undecided.
void join_cuda_files(std::vector<NvccSource>& sources) {
  std::vector<NvccSource> joined{sources.front()};
  const auto is_cuda = [](const NvccSource& source) { return source.file.extension() == ".cu"; };
  for (const NvccSource& source : std::span(sources).subspan(1)) {
    const auto first = std::ranges::find_if(joined, is_cuda);
    if (is_cuda(source) && first != joined.end()) {
      first->epilogue.insert(0, fmt::format("#include \"{}\"\n", absolute(source.file).string()));
    } else {
      joined.push_back(source);
    }
  }
  if (joined.size() == sources.size()) return;
  try {
    Nvcc::get().compile(*std::ranges::find_if(joined, is_cuda), "-c");
  } catch (const NvccFailure&) {
    return;
  }
  sources = std::move(joined);
}

}  // namespace

const sim::Architecture& usual_architecture() {
  const sim::Architecture* own =
      count_gpus() > 0 ? sim::Architecture::find(cuda_capability()) : nullptr;
  return own != nullptr ? *own : sim::Architecture::h100();
}

bool is_source_file(const fs::path& file) {
  return is_among(lower_case(file.extension().string()),
                  {".cu", ".cuh", ".c", ".cc", ".cpp", ".cxx"});
}

std::string Build::entry_pointer_to(const std::string& function, const std::string& where) {
  return fmt::format("\n{}\nextern \"C\" {{ decltype(&{}) {} = &{}; }}\n", where, function,
                     kEntryPointer, function);
}

Build::Build(Sources sources) : sources_(std::move(sources)) {
  for (const fs::path& file : sources_.files) {
    constexpr int kLimitMib = 64;
    read_text(file, kLimitMib);
  }
  SortedOptions options(sources_.options);
  if (!options.names_architecture)
    options.compile.push_back(options.device.emplace_back(option_for(sources_.capability)));
  // Findings name lines of host code too, and the types of parameters and structures are read.
  options.compile.insert(options.compile.end(),
                         {"-lineinfo", "-Xcompiler", sources_.is_library ? "-fPIC,-g" : "-g"});
  has_own_sanitizer_ = any_has(options.compile, "-fsanitize");
  is_instrumented_ = !has_own_sanitizer_ && !any_has(options.compile, "clang");
  link_options_ = std::move(options.link);
  device_options_ = std::move(options.device);
  compile_options_ = std::move(options.compile);
  is_relocatable_ = options.is_relocatable;

  objects_ = compile(is_instrumented_);
  std::set<std::string> defined;
  for (const fs::path& file : objects_) {
    ObjectFile object = ObjectFile::read(file);
    has_statics_ = has_statics_ || object.has_statics;
    defined.merge(object.defined);
    undefined_.merge(object.undefined);
    if (sources_.is_library) std::ranges::move(object.functions, std::back_inserter(functions_));
  }
  std::erase_if(undefined_, [&](const std::string& symbol) { return defined.contains(symbol); });
  if (!sources_.is_library && !defined.contains("main") && link_options_.empty()) {
    throw InputError(
        "{} has no main: to check a kernel or a launcher, start with `assay validate --init {}`",
        sources_.files.front().string(), sources_.files.front().string());
  }
}

std::vector<fs::path> Build::compile(bool instruments) const {
  Words options = compile_options_;
  if (instruments) options.insert(options.end(), {"-Xcompiler", kInstruments});
  std::vector<NvccSource> units;
  for (const fs::path& file : sources_.files)
    units.push_back({file, units.empty() ? sources_.epilogue : "", options});
  if (is_relocatable_) join_cuda_files(units);
  const Nvcc& nvcc = Nvcc::get();
  std::vector<fs::path> objects(units.size());
  parallel_ranges(std::ssize(units), 1, [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i)
      objects[i] = built_by([&] { return nvcc.compile(units[i], "-c"); });
  });
  return objects;
}

fs::path Build::link(const std::string& glue, Words options, bool has_stand_in) const {
  std::vector<std::pair<std::string, fs::path>> files;
  for (const fs::path& object : has_stand_in ? objects_ : compile(false))
    files.emplace_back(fmt::format("file{}.o", files.size()), object);
  if (has_stand_in) files.emplace_back("stand_in.so", stand_in_file());
  for (const std::string& option : link_options_) {
    if (!has_stand_in || !option.starts_with("-l") || !is_replaced_library(option.substr(2)))
      options.push_back(option);
  }
  return built_by([&] { return Nvcc::get().combine(files, glue, options); });
}

Program Build::for_simulator() const {
  Words options{"-cudart=none", "-cudadevrt=none", "--no-device-link"};
  std::string glue = stand_ins_for(undefined_);
  if (!has_own_sanitizer_) {
    const Wrappers wrappers = wrappers_for(undefined_);
    options.insert(options.end(), {"-Xlinker", wrappers.options});
    glue += wrappers.text;
  }
  if (sources_.is_library) {
    options.insert(options.end(), {"-Xlinker", "--wrap=main,--export-dynamic"});
    glue += thunks_for(functions_);
  }
  Program program =
      Program::built_here(sources_.files.front().filename(), link(glue, options, true));
  program.has_statics = has_statics_;
  // The results might be read by code that was compiled elsewhere.
  program.is_instrumented =
      is_instrumented_ && std::ranges::none_of(link_options_, [](const std::string& option) {
        return !option.starts_with('-') && names_library(option);
      });
  return program;
}

fs::path Build::for_gpu() const {
  Words options{"-shared",
                "-Xcompiler",
                "-fPIC",
                "-Xlinker",
                "-Bsymbolic,--no-undefined",
                "-L" + (Nvcc::get().root() / "lib").string()};
  options.insert(options.end(), device_options_.begin(), device_options_.end());
  // The simulator needs none of these to be named, so a GPU should not either.
  for (const auto& [prefix, library] :
       {std::pair{"cublasLt", "-lcublasLt"}, {"cublas", "-lcublas"}, {"cu", "-lcuda"}}) {
    const auto uses = [start = std::string_view(prefix)](const std::string& symbol) {
      return symbol.starts_with(start) &&
             std::isupper(static_cast<unsigned char>(symbol[start.size()])) != 0;
    };
    if (std::ranges::any_of(undefined_, uses)) options.emplace_back(library);
  }
  return link(thunks_for(functions_), options, false);
}

}  // namespace assay::cudart
