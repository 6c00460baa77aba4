#include "core/sim/ptx/decode.h"

#include <set>
#include <utility>

#include "core/base/error.h"
#include "core/sim/ptx/library_idioms.h"
#include "core/sim/ptx/passes.h"
#include "core/sim/ptx/reader.h"
#include "core/sim/ptx/shortcomings.h"

namespace assay::ptx {
namespace {

Rule rule_for(const Reader& reader) {
  for (const Rules* rules : all_rules()) {
    const auto found = rules->find(reader.opcode());
    if (found != rules->end() && (rules != &float_rules() || reader.has_float_type()))
      return found->second;
  }
  reader.support(false);
  return nullptr;
}

/// Gathers all that a kernel needs and the simulator lacks, so that one message can name it.
class Shortcomings {
 public:
  /// Gives what `work` has found lacking, if anything.
  template <class Work>
  std::optional<Lack> collect(Work work) {
    try {
      work();
    } catch (const Unsupported& error) {
      const auto [found, is_new] = features_.try_emplace(error.feature, all_.size());
      if (is_new) all_.push_back(error);
      return Lack{found->second, error.place};
    } catch (const BuildError&) {
      // It may follow from what was skipped.
      if (all_.empty()) throw;
      return Lack{0, all_.front().place};
    }
    return std::nullopt;
  }

  /// For what no kernel can run without.
  template <class Work>
  void require(Work work) {
    if (const std::optional<Lack> lack = collect(work); lack && !fatal_) fatal_ = lack;
  }

  /// Throws Unsupported if the kernel cannot run at all.
  std::vector<Unsupported> finish() && {
    if (fatal_) throw lacking_all(all_, fatal_->feature, fatal_->place);
    return std::move(all_);
  }

 private:
  std::vector<Unsupported> all_;
  std::map<std::string, size_t> features_;
  std::optional<Lack> fatal_;
};

bool is_from_triton(const Module& module, const Function& function) {
  return function.directives.contains(".reqntid") &&
         std::ranges::count(module.variables, "global_smem", &Variable::name) > 0;
}

class FunctionDecoder {
 public:
  FunctionDecoder(const Function& function, Linker& linker, Shortcomings& lacking)
      : function_(function),
        linker_(linker),
        lacking_(lacking),
        scopes_(linker, routine_, function.is_entry),
        idioms_(linker.module(), linker.functions().front()->name) {}

  Routine decode() && {
    scopes_.open();
    declare(function_.parameters, false, routine_.parameters);
    declare(function_.results, true, routine_.results);
    add(*function_.body);
    routine_.ops.push_back({Return{}});
    const std::vector<Op> copies = scopes_.copy_parameters();
    routine_.ops.insert(routine_.ops.begin(), copies.begin(), copies.end());
    if (is_from_triton(linker_.module(), function_)) serialize_uncommitted_sums(routine_);
    routine_.zeroed = idioms_.zeroed_registers(routine_);
    return std::move(routine_);
  }

 private:
  void declare(const std::vector<Variable>& parameters, bool are_results, std::vector<Ref>& rows) {
    for (const Variable& parameter : parameters) {
      lacking_.require([&] {
        std::ranges::copy(scopes_.declare_parameter(parameter, are_results),
                          std::back_inserter(rows));
      });
    }
  }

  void add(const Body& body) {
    scopes_.open();
    for (const Statement& statement : body.statements) {
      if (const auto* label = std::get_if<Label>(&statement.what)) scopes_.declare(*label);
    }
    for (const Statement& statement : body.statements)
      std::visit([&](const auto& what) { add(what); }, statement.what);
    scopes_.close();
  }

  void add(const Variable& variable) { scopes_.declare(variable); }
  void add(const Label& label) { routine_.ops.push_back({Mark{scopes_.find(label.name)->index}}); }

  void add(const Instruction& instruction) {
    const std::optional<Lack> lack = lacking_.collect([&] { add_ops_of(instruction); });
    if (!lack) return;
    lacking_.require([&] {
      Reader reader(instruction, linker_, scopes_, routine_);
      reader.discard("");
      reader.emit(*lack);
      std::ranges::move(std::move(reader).finish(), std::back_inserter(routine_.ops));
    });
  }

  void add_ops_of(const Instruction& instruction) {
    Reader reader(instruction, linker_, scopes_, routine_);
    const Rule rule = rule_for(reader);
    reader.require_plain_operands();
    rule(reader);
    std::vector<Op> ops = std::move(reader).finish();
    idioms_.excuse(instruction, ops);
    std::vector<Requirement>& requirements = linker_.code().requirements;
    if (auto own = Requirement::of(instruction);
        own && std::ranges::count(requirements, own->gpus, &Requirement::gpus) == 0) {
      own->place = linker_.place_of(instruction);
      requirements.push_back(*own);
    }
    std::ranges::move(ops, std::back_inserter(routine_.ops));
  }

  const Function& function_;
  Linker& linker_;
  Shortcomings& lacking_;
  Routine routine_;
  Scopes scopes_;
  LibraryIdioms idioms_;
};

void add_names_moved_in(const Body& body, std::set<std::string>& names) {
  for (const Statement& statement : body.statements) {
    if (const auto* inner = std::get_if<Body>(&statement.what)) add_names_moved_in(*inner, names);
    const auto* instruction = std::get_if<Instruction>(&statement.what);
    if (instruction && instruction->opcode == "mov" && !instruction->operands.empty())
      names.insert(instruction->operands.back().text);
  }
}

/// A pointer to any of them may reach the kernel from the host, or from another kernel.
void link_functions_with_addresses(Linker& linker) {
  const Module& module = linker.module();
  std::set<std::string> names;
  for (const Variable& variable : module.variables) {
    for (const Operand& value : variable.initial) names.insert(value.text);
  }
  for (const auto& [name, function] : module.functions) {
    if (function.body) add_names_moved_in(*function.body, names);
  }
  for (const auto& [name, function] : module.functions) {
    if (function.body && !function.is_entry && names.contains(name)) linker.find(name);
  }
}

bool calls_through_pointer(const Routine& routine) {
  return std::ranges::any_of(routine.ops, [](const Op& op) {
    return std::holds_alternative<Call>(op.operation) && op.sources.front() >= 0;
  });
}

/// ptxas honours `setmaxnreg` only where the directives limit the registers.
std::optional<int64_t> most_registers_in(const Function& kernel, const Code& code) {
  const auto number = [&](const char* name) -> std::optional<int64_t> {
    const auto found = kernel.directives.find(name);
    if (found == kernel.directives.end() || found->second.empty()) return std::nullopt;
    return std::clamp<int64_t>(found->second.front(), 1, device_limits::kThreads);
  };
  const std::optional<int64_t> blocks = number(".minnctapersm");
  const std::optional<int64_t> threads =
      code.required_block ? code.required_block->count() : code.most_threads;
  if (!blocks || !threads || *threads < 1) return number(".maxnreg");
  // Each of a processor's four schedulers has a quarter of its registers.
  constexpr int64_t kWarpgroupThreads = int64_t{sim::kWarpsInGroup} * kWarpSize;
  return std::min(
      {sim::Architecture::kRegisters / (*blocks * round_up(*threads, kWarpgroupThreads)) / 8 * 8,
       int64_t{256}, number(".maxnreg").value_or(INT64_MAX)});
}

void read_directives(const Function& kernel, Linker& linker) {
  Code& code = linker.code();
  for (auto [name, values] : kernel.directives) {
    values.resize(3, 1);
    // Any more is as many as there can be.
    for (int64_t& value : values) value = std::min(value, device_limits::kThreads + 1);
    const Dim3 extents{values[0], values[1], values[2]};
    if (name == ".maxntid") {
      code.most_threads = extents.count();
    } else if (name == ".reqntid") {
      code.required_block = extents;
    } else if (name == ".reqnctapercluster") {
      code.required_cluster = extents;
    } else if (name == ".explicitcluster") {
      code.needs_cluster = true;
    } else if (name == ".maxclusterrank") {
      code.most_cluster_blocks = extents.x;
    } else if (name != ".minnctapersm" && name != ".maxnctapersm" && name != ".maxnreg") {
      linker.fail_lacking(kernel.line, "the directive " + name);
    }
  }
  code.most_registers = most_registers_in(kernel, code);
}

Code decode_unlinked(const Module& module, const std::string& entry) {
  const auto kernel = module.functions.find(entry);
  if (kernel == module.functions.end() || !kernel->second.is_entry || !kernel->second.body)
    throw BuildError("{} has no kernel '{}'", module.file, entry);
  Linker linker(module);
  linker.find(entry);
  Shortcomings lacking;
  lacking.require([&] { read_directives(kernel->second, linker); });
  std::vector<Routine> routines;
  for (bool has_linked_all = false; routines.size() < linker.functions().size();) {
    routines.push_back(
        FunctionDecoder(*linker.functions()[routines.size()], linker, lacking).decode());
    if (calls_through_pointer(routines.back()) && !std::exchange(has_linked_all, true))
      link_functions_with_addresses(linker);
  }
  linker.code().lacking = std::move(lacking).finish();
  linker.lay_out_shared_memory();
  linker.code().routines = std::move(routines);
  return std::move(linker.code());
}

/// Nothing if ptxas may fuse no product into a sum.
std::optional<Code> with_products_fused(const Code& plain) {
  if (!plain.has<Compute>([](const Compute& op) { return op.fusible && op.fusible->is_product(); }))
    return std::nullopt;
  Code code = plain;
  bool has_fused = false;
  for (Routine& routine : code.routines) has_fused = fuse_products(routine) || has_fused;
  return has_fused ? std::optional(std::move(code)) : std::nullopt;
}

Code linked(Code code) {
  for (Routine& routine : code.routines) {
    link_control_flow(routine);
    mark_tests_that_may_give_up(code, routine);
    find_unfenced_touches(routine);
    mark_rounded_stores(routine);
  }
  classify_reads(code);
  for (Routine& routine : code.routines) {
    share_registers(routine);
    list_arithmetic(routine);
    for (Op& op : routine.ops) {
      if (Reach* reach = reach_of(op)) reach->number = code.reaches++;
    }
  }
  return code;
}

}  // namespace

Code decode(const Module& module, const std::string& entry) {
  return linked(decode_unlinked(module, entry));
}

Code decode_variable(const Module& module, const std::string& name) {
  Linker linker(module);
  linker.find(name);
  return std::move(linker.code());
}

Kernel Kernel::from(const Module& module, const std::string& entry) {
  Code plain = decode_unlinked(module, entry);
  std::optional<Code> fused = with_products_fused(plain);
  return {linked(std::move(plain)),
          fused ? std::optional(linked(std::move(*fused))) : std::nullopt};
}

}  // namespace assay::ptx
