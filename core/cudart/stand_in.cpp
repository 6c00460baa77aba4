#include "core/cudart/stand_in.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <regex>

#include "core/base/error.h"
#include "core/base/util/files.h"
#include "core/base/util/spawn.h"
#include "core/base/util/text.h"
#include "core/device/toolkit/build_cache.h"

namespace assay::cudart {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFileName = "libassay_cudart.so";

/// As "libcudart.so.13". The build gives the stand-in a version of each of these names.
std::vector<std::string_view> replaced_libraries() { return split(ASSAY_REPLACED_LIBRARIES, ' '); }

void* stand_in() {
  // The program's run path leads to it. It does nothing in a process that has no socket.
  static void* const handle = dlopen(kFileName, RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) throw Unavailable("assay's own {} is not installed", kFileName);
  return handle;
}

std::string before_existing(const char* variable, const std::string& own) {
  const char* others = std::getenv(variable);
  const bool has_others = others != nullptr && *others != '\0';
  return fmt::format("{}={}{}{}", variable, own, has_others ? ":" : "", has_others ? others : "");
}

/// A folder in which the stand-in has each of its names. It lasts as long as this process.
const std::string& folder_of_links() {
  static const TemporaryFolder folder;
  static const std::string path = [] {
    fs::create_symlink(stand_in_file(), folder / kFileName);
    for (const std::string_view name : replaced_libraries())
      fs::create_symlink(stand_in_file(), folder / name);
    return folder / "";
  }();
  return path;
}

fs::path find_program(const std::string& name) {
  std::vector<fs::path> files{name};
  const char* folders = name.find('/') == std::string::npos ? std::getenv("PATH") : nullptr;
  for (const std::string_view folder : split(folders ? folders : "", ':'))
    files.push_back(fs::path(folder) / name);
  for (const fs::path& file : files) {
    if (std::error_code ignored; !is_regular_file(file, ignored)) continue;
    if (access(file.c_str(), X_OK) != 0)
      throw InputError("{} is neither a source file nor a program that may be run", name);
    return absolute(file);
  }
  throw InputError("there is no {}", name);
}

/// What follows `before` on each line that has it, up to a blank or a comma.
std::set<std::string> words_after(std::string_view text, std::string_view before) {
  std::set<std::string> words;
  for (const std::string_view line : split(text, '\n')) {
    if (!line.starts_with(before)) continue;
    const std::string_view rest = line.substr(before.size());
    words.emplace(rest.substr(0, rest.find_first_of(" ,\t")));
  }
  return words;
}

fs::path library_of_stubs(const std::set<std::string>& lacking) {
  const std::string text = stubs_for(lacking);
  return cached_build("stubs\n" + text, [&](const TemporaryFolder& folder) {
    write_file(folder / "stubs.c", text);
    const Completed cc = run_to_completion(
        {"cc", "-shared", "-fPIC", "-w", folder / "stubs.c", "-o", folder / kBuildOutput});
    if (cc.status != 0) throw Unavailable("cc failed: {}", trimmed(cc.err));
    return std::vector<fs::path>();
  });
}

}  // namespace

const fs::path& stand_in_file() {
  static const fs::path file = [] {
    link_map* map = nullptr;
    dlinfo(stand_in(), RTLD_DI_LINKMAP, static_cast<void*>(&map));
    return fs::canonical(map->l_name);
  }();
  return file;
}

std::set<std::string> lacking_among(const std::set<std::string>& symbols) {
  static const std::regex of_nvidia(
      R"((__cuda|cuda|cu|cublas|cufft|curand|cusparse|cusolver|cudnn|nccl)[A-Z]\w*)");
  std::set<std::string> lacking;
  for (const std::string& symbol : symbols) {
    if (symbol.size() < 256 && std::regex_match(symbol, of_nvidia) &&
        dlsym(stand_in(), symbol.c_str()) == nullptr)
      lacking.insert(symbol);
  }
  return lacking;
}

std::string stubs_for(const std::set<std::string>& lacking) {
  std::string text = "void assay_lacks(const char*);\n";
  for (const std::string& name : lacking)
    text += fmt::format("void {0}(void) {{ assay_lacks(\"{0}\"); }}\n", name);
  return text;
}

bool is_replaced_library(std::string_view name) {
  if (name.ends_with("_static")) name.remove_suffix(std::string_view("_static").size());
  return name == "cudadevrt" ||
         std::ranges::any_of(replaced_libraries(), [&](std::string_view library) {
           return library.starts_with(fmt::format("lib{}.so", name));
         });
}

Program Program::built_here(std::string name, fs::path file) {
  return {
      std::move(name), std::move(file), {before_existing("LD_LIBRARY_PATH", folder_of_links())}};
}

Program Program::built_elsewhere(const std::string& name) {
  Program program = built_here(name, find_program(name));
  // The loader says what the program needs, and what the stand-in leaves undefined.
  const Completed needed = run_to_completion({"ldd", program.file}, {"LC_ALL=C"});
  const auto is_runtime = [](const std::string& library) {
    return library.starts_with("libcudart.so") || library.starts_with("libcuda.so");
  };
  if (std::ranges::none_of(words_after(needed.out, "\t"), is_runtime)) {
    throw Unavailable(
        "{} does not use CUDA's shared runtime, so the simulator cannot take the GPU's place: link "
        "it with nvcc -cudart shared, or give its source files in its place",
        name);
  }
  const Completed linked =
      run_to_completion({"ldd", "-r", program.file}, {"LC_ALL=C", program.settings.front()});
  const std::string log = linked.out + linked.err;
  for (const std::string_view line : split(log, '\n')) {
    if (line.ends_with("=> not found") || line.find("' not found") != std::string_view::npos)
      throw Unavailable("{} cannot be loaded: {}", name, trimmed(line));
  }
  const std::set<std::string> symbols = words_after(log, "undefined symbol: ");
  std::string preloaded = kFileName;
  if (const std::set<std::string> lacking = lacking_among(symbols); !lacking.empty())
    preloaded += ":" + library_of_stubs(lacking).string();
  program.settings.push_back(before_existing("LD_PRELOAD", preloaded));
  return program;
}

}  // namespace assay::cudart
