#include "core/cudart/module.h"

#include <algorithm>
#include <atomic>

#include "core/base/util/text.h"
#include "core/device/toolkit/kernel_signature.h"
#include "core/sim/ptx/grid.h"
#include "core/sim/ptx/library_idioms.h"

namespace assay::cudart {
namespace {

std::string short_name(const std::string& symbol) {
  std::string name;
  int depth = 0;
  for (const char letter : demangled(symbol)) {
    if (letter == '<' || letter == '(') ++depth;
    if (depth == 0) name += letter;
    if (letter == '>' || letter == ')') --depth;
  }
  return name.empty() ? symbol : name.substr(name.find_last_of(": ") + 1);
}

/// A few are left over for the variables that functions declare. Numbers are used again only after
/// far more modules than a program has.
size_t take_numbers(size_t variables) {
  constexpr size_t kSpare = 16;
  static std::atomic<size_t> next = 0;
  return next.fetch_add(variables + kSpare) % (sim::kFarSlots / 4);
}

int most_threads_with(int registers, std::optional<int64_t> bound) {
  int64_t threads = std::min(bound.value_or(device_limits::kThreads), device_limits::kThreads);
  while (threads > kWarpSize &&
         sim::Architecture::h100().resident_blocks(threads, 0, registers) == 0)
    threads = (threads - 1) / kWarpSize * kWarpSize;
  return static_cast<int>(threads);
}

bool has_modifier(const ptx::Body& body, std::string_view modifier) {
  return std::ranges::any_of(body.statements, [&](const ptx::Statement& statement) {
    if (const auto* inner = std::get_if<ptx::Body>(&statement.what))
      return has_modifier(*inner, modifier);
    const auto* instruction = std::get_if<ptx::Instruction>(&statement.what);
    return instruction != nullptr && std::ranges::count(instruction->modifiers, modifier) > 0;
  });
}

/// Whether an instruction has the modifier, in the kernel or in any function that it may call.
bool may_use(const ptx::Module& module, const ptx::Function& kernel, std::string_view modifier) {
  return std::ranges::any_of(module.functions, [&](const auto& named) {
    const ptx::Function& function = named.second;
    return (&function == &kernel || !function.is_entry) && function.body &&
           has_modifier(*function.body, modifier);
  });
}

std::vector<size_t> find_arrays_of_numbers(const std::string& symbol,
                                           const std::vector<int64_t>& parameter_bytes) {
  const std::string declaration = demangled(symbol);
  const size_t open = declaration.rfind('(');
  if (open == std::string::npos) return {};
  const KernelSignature signature =
      parse_cpp_parameters(declaration.substr(open + 1, declaration.size() - open - 2));
  std::vector<size_t> words;
  for (size_t i = 0, word = 0; signature.size() == parameter_bytes.size() && i < signature.size();
       word += (parameter_bytes[i++] + 7) / 8) {
    if (signature[i].points_to_numbers) words.push_back(word);
  }
  return words;
}

}  // namespace

std::shared_ptr<const Module> Module::of(const Image& image, int capability,
                                         const std::function<std::string()>& read) {
  static Memo<std::tuple<uint64_t, uint64_t, int>, std::shared_ptr<const Module>> modules(64);
  return modules.get({image.hash, image.bytes, capability}, [&] {
    return std::make_shared<const Module>(read_fatbin(read(), capability));
  });
}

Module::Module(const DeviceCode& code) {
  try {
    syntax_ = ptx::parse(code.ptx, "the program's PTX");
  } catch (const BuildError& error) {
    throw Unavailable("sim cannot read {}", error.what());
  }
  syntax_.first_number = take_numbers(syntax_.variables.size());
  ptx_capability_ = code.ptx_capability;
  if (!code.cubin.empty()) registers_ = registers_in_cubin(code.cubin);
}

std::shared_ptr<const Module::Kernel> Module::kernel(const std::string& symbol) const {
  const auto found = syntax_.functions.find(symbol);
  if (found == syntax_.functions.end() || !found->second.is_entry) return nullptr;
  return kernels_.get(symbol,
                      [&] { return std::make_shared<const Kernel>(decode(found->second)); });
}

Module::Kernel Module::decode(const ptx::Function& function) const {
  Kernel kernel{short_name(function.name)};
  for (const ptx::Variable& parameter : function.parameters)
    kernel.info.parameter_bytes.push_back(parameter.type ? parameter.bytes() : 0);
  kernel.arrays_of_numbers = find_arrays_of_numbers(function.name, kernel.info.parameter_bytes);
  kernel.hides_idioms = syntax_.source_files.empty() && ptx::is_library_algorithm(function.name);
  kernel.triggers_dependents = may_use(syntax_, function, "launch_dependents");
  kernel.has_system_scope = may_use(syntax_, function, "sys");
  KernelInfo::Resources& resources = kernel.info.resources;
  std::optional<int64_t> bound;
  try {
    kernel.code = std::make_shared<const ptx::Kernel>(ptx::Kernel::from(syntax_, function.name));
    const ptx::Code& code = kernel.code->plain;
    resources.static_shared = code.static_shared_bytes;
    for (const ptx::Storage& local : code.routines.front().locals)
      resources.local_bytes += local.bytes;
    bound = code.most_threads;
    resources.required_cluster = code.required_cluster;
    resources.needs_cluster = code.needs_cluster;
  } catch (const Unavailable&) {
    kernel.error = std::current_exception();
  } catch (const BuildError& error) {
    kernel.error = std::make_exception_ptr(Unavailable("sim cannot read {}", error.what()));
  }
  if (const auto found = registers_.find(function.name); found != registers_.end())
    resources.registers = found->second;
  resources.most_threads = most_threads_with(resources.registers, bound);
  resources.most_dynamic_shared = sim::Architecture::kDefaultShared - resources.static_shared;
  resources.ptx_capability = ptx_capability_;
  return kernel;
}

uint64_t Module::place_variable(const std::string& symbol, sim::Machine& machine) const {
  const auto found = std::ranges::find(syntax_.variables, symbol, &ptx::Variable::name);
  if (found == syntax_.variables.end() || found->space == ptx::StateSpace::shared) return 0;
  const ptx::Code code = ptx::decode_variable(syntax_, symbol);
  for (const ptx::Storage& storage : code.globals)
    ptx::make_variable(machine, storage, sim::Space::global);
  for (const ptx::Storage& storage : code.constant_memory)
    ptx::make_variable(machine, storage, sim::Space::constant);
  return sim::far_address(
      sim::variable_slot(syntax_.first_number + (found - syntax_.variables.begin())));
}

}  // namespace assay::cudart
