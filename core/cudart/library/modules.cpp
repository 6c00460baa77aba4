#include "core/cudart/library/modules.h"

#include <cstring>
#include <deque>
#include <fstream>
#include <map>
#include <sstream>
#include <thread>
#include <utility>

#include "core/cudart/library/host_memory.h"

namespace assay::cudart {
namespace {

/// What nvcc puts around a fatbin.
struct FatbinWrapper {
  static constexpr int kMagic = 0x466243b1;
  /// The result of a device link, which keeps a list of the fatbins that went into it.
  static constexpr int kLinked = 2;

  int magic;
  int version;
  const char* fatbin;
};

struct Module {
  std::string_view bytes;
  std::optional<Image> hashed;

  const Image& image() {
    if (!hashed)
      hashed = {word_of(bytes.data()), bytes.size(), std::hash<std::string_view>()(bytes)};
    return *hashed;
  }
};

struct Symbol {
  Module* module;
  std::string name;
  std::optional<KernelInfo> kernel;
  std::optional<Region> variable;
};

struct Registry {
  std::deque<std::string> images;
  std::deque<Module> modules;
  std::deque<Symbol> symbols;
  /// By the address that the program knows each by, and by its own.
  std::map<const void*, Symbol*> kernels;
  std::map<const void*, Symbol*> variables;
  std::map<std::pair<const Module*, std::string>, Symbol*> named_kernels;
};

Registry& registry() {
  static auto* const own = new Registry;
  return *own;
}

/// A fatbin, with or without its wrapper, or else text.
std::string_view image_at(const void* start) {
  constexpr std::string_view kFatbinMagic = "\x50\xed\x55\xba";
  const auto* bytes = static_cast<const char*>(start);
  if (std::strncmp(bytes, reinterpret_cast<const char*>(&FatbinWrapper::kMagic), sizeof(int)) == 0)
    bytes = static_cast<const FatbinWrapper*>(start)->fatbin;
  if (std::strncmp(bytes, kFatbinMagic.data(), kFatbinMagic.size()) != 0) return bytes;
  struct {
    uint32_t magic;
    uint16_t version;
    uint16_t header_bytes;
    uint64_t bytes;
  } header{};
  std::memcpy(&header, bytes, sizeof header);
  return {bytes, header.header_bytes + header.bytes};
}

Symbol& add_kernel(Module* module, const char* name) {
  Symbol*& symbol = registry().named_kernels[{module, name}];
  if (symbol == nullptr) symbol = &registry().symbols.emplace_back(Symbol{module, name});
  return *(registry().kernels[symbol] = symbol);
}

Status load_module(Module** module, std::string bytes) {
  const auto lock = lock_state();
  return give(module, &registry().modules.emplace_back(
                          Module{registry().images.emplace_back(std::move(bytes))}));
}

struct Configuration {
  Dim grid;
  Dim block;
  size_t shared_bytes;
  void* stream;
  std::vector<CodeAddress> callers;
};

/// An argument of one launch may be worked out by another, so they form a stack.
struct Configurations {
  std::vector<Configuration> pushed;
  std::vector<CodeAddress> callers_of_popped;
};

/// A program's static destructors may launch kernels after a thread's own have run.
Configurations& configurations() {
  static auto* const all = new std::map<std::thread::id, Configurations>;
  const auto lock = lock_state();
  return (*all)[std::this_thread::get_id()];
}

}  // namespace

KernelInfo* find_kernel(const char* caller, const void* function) {
  const auto lock = lock_state();
  const auto found = registry().kernels.find(function);
  if (found == registry().kernels.end()) return nullptr;
  Symbol& symbol = *found->second;
  if (!symbol.kernel)
    ask(caller, FindKernel{symbol.module->image(), symbol.name}, &symbol.kernel.emplace());
  return symbol.kernel->handle != 0 ? &*symbol.kernel : nullptr;
}

Status find_variable(const char* caller, const void* symbol, Region& region) {
  const auto lock = lock_state();
  const auto found = registry().variables.find(symbol);
  if (found == registry().variables.end()) return remembered(Status::invalid_symbol);
  auto& [module, name, kernel, variable] = *found->second;
  if (!variable) ask(caller, FindVariable{module->image(), name}, &variable.emplace());
  region = *variable;
  return region.address != 0 ? Status::success : remembered(Status::invalid_symbol);
}

std::vector<CodeAddress> take_callers_of_launch() {
  std::vector<CodeAddress> callers = std::exchange(configurations().callers_of_popped, {});
  return callers.empty() ? find_callers() : callers;
}

// What nvcc's own code calls. It is declared in the toolkit's crt/host_runtime.h.

ASSAY_EXPORT Module* __cudaRegisterFatBinary(const FatbinWrapper* wrapper) {
  if (wrapper->version == FatbinWrapper::kLinked)
    lack("device code that was linked from several files (-rdc=true); give its source files");
  const auto lock = lock_state();
  return &registry().modules.emplace_back(Module{image_at(wrapper)});
}

ASSAY_EXPORT void __cudaRegisterFatBinaryEnd(Module* /*module*/) {}
ASSAY_EXPORT void __cudaUnregisterFatBinary(Module* /*module*/) {}
ASSAY_EXPORT char __cudaInitModule(Module* /*module*/) { return 1; }

ASSAY_EXPORT void __cudaRegisterFunction(Module* module, const void* stub, const char* /*function*/,
                                         const char* name) {
  const auto lock = lock_state();
  registry().kernels.try_emplace(stub, &add_kernel(module, name));
}

ASSAY_EXPORT void __cudaRegisterVar(Module* module, const void* shadow, const char* /*address*/,
                                    const char* name) {
  const auto lock = lock_state();
  registry().variables.try_emplace(shadow, &registry().symbols.emplace_back(Symbol{module, name}));
}

ASSAY_EXPORT void __cudaRegisterManagedVar(Module* module, void** place, const char* /*address*/,
                                           const char* name, int /*is_extern*/, size_t bytes) {
  const auto lock = lock_state();
  *place = map_host_memory(bytes);
  __cudaRegisterVar(module, *place, nullptr, name);
  ask(__func__, FindVariable{module->image(), name, word_of(*place)},
      &registry().variables.at(*place)->variable.emplace());
}

ASSAY_EXPORT unsigned __cudaPushCallConfiguration(Dim grid, Dim block, size_t shared_bytes,
                                                  void* stream) {
  configurations().pushed.push_back({grid, block, shared_bytes, stream, find_callers()});
  return 0;
}

ASSAY_EXPORT Status __cudaPopCallConfiguration(Dim* grid, Dim* block, size_t* shared_bytes,
                                               void** stream) {
  auto& [pushed, callers] = configurations();
  if (pushed.empty()) return ask("a call of a kernel", LaunchKernel{});
  Configuration& last = pushed.back();
  std::tie(*grid, *block, *shared_bytes, *stream, callers) =
      std::tuple(last.grid, last.block, last.shared_bytes, last.stream, std::move(last.callers));
  pushed.pop_back();
  return Status::success;
}

// A kernel's other handles are the one that it was asked for by.

ASSAY_EXPORT Status __cudaGetKernel(const void** kernel, const void* stub) {
  return give(kernel, stub);
}
ASSAY_EXPORT Status cudaGetKernel(const void** kernel, const void* stub) {
  return give(kernel, stub);
}
ASSAY_EXPORT Status cudaGetFuncBySymbol(const void** function, const void* stub) {
  return give(function, stub);
}
ASSAY_EXPORT Status cuKernelGetFunction(const void** function, const void* kernel) {
  return give(function, kernel);
}

ASSAY_EXPORT Status cudaGetSymbolAddress(void** address, const void* symbol) {
  Region region;
  const Status status = find_variable(__func__, symbol, region);
  return status == Status::success ? give(address, pointer_of(region.address)) : status;
}

ASSAY_EXPORT Status cudaGetSymbolSize(size_t* bytes, const void* symbol) {
  Region region;
  const Status status = find_variable(__func__, symbol, region);
  return status == Status::success ? give(bytes, region.bytes) : status;
}

ASSAY_EXPORT Status cuModuleLoadData(Module** module, const void* image) {
  return load_module(module, std::string(image_at(image)));
}
ASSAY_EXPORT Status cuModuleLoadFatBinary(Module** module, const void* image) {
  return cuModuleLoadData(module, image);
}

ASSAY_EXPORT Status cuModuleLoad(Module** module, const char* path) {
  constexpr auto kFileNotFound = static_cast<Status>(301);
  const std::ifstream file(path, std::ios::binary);
  if (!file) return kFileNotFound;
  return load_module(module, (std::ostringstream() << file.rdbuf()).str());
}

ASSAY_EXPORT Status cuModuleUnload(Module* /*module*/) { return Status::success; }

ASSAY_EXPORT Status cuModuleGetFunction(const void** function, Module* module, const char* name) {
  const auto lock = lock_state();
  const Symbol* symbol = &add_kernel(module, name);
  return find_kernel(__func__, symbol) ? give(function, symbol) : Status::not_found;
}

ASSAY_EXPORT Status cuModuleGetGlobal_v2(uint64_t* address, size_t* bytes, Module* module,
                                         const char* name) {
  Region region;
  ask(__func__, FindVariable{module->image(), name}, &region);
  if (address != nullptr) *address = region.address;
  if (bytes != nullptr) *bytes = region.bytes;
  return region.address != 0 ? Status::success : Status::not_found;
}

}  // namespace assay::cudart
