#pragma once

#include "core/catalog/operands.h"

namespace assay {

using KernelBody = std::function<void(Builder&, const Operands&)>;

/// One algorithm for an op.
struct Variant {
  std::string name;
  /// The schedules that a sweep draws from.
  std::vector<Knob> knobs;
  /// The schedules that the catalog lists besides the tuned ones.
  std::vector<Schedule> listed;
  std::vector<DType> dtypes{DType::f32, DType::f16, DType::bf16};
  /// The axis that is read whole for each element, if the algorithm is that wasteful.
  std::string reread_axis;
  /// The axes, if any, that must fit the schedule's tile and its capacity.
  std::string tile_axis;
  std::string capacity_axis;
  /// Set if no schedule of it could be fast on the other processor.
  std::optional<Processor> made_for;
  /// Whether it merges the statistics of a row's parts, as Welford's updates do.
  bool merges_parts = false;
  /// Then it keeps the `tf32` contract rather than the standard one.
  bool uses_tensor_cores = false;
  /// Whether an embedding program added it. It lists a GPU's schedule and then a CPU's, and
  /// promises nothing under values of its knobs other than theirs and the choices.
  bool is_added = false;

  bool suits(Processor processor) const { return made_for.value_or(processor) == processor; }
};

/// Everything that the catalog knows about one op.
struct Family {
  std::string op;
  std::string category;
  std::string operation;
  /// The plainest comes first.
  std::vector<Variant> variants;
  /// Finds its variant in the builder's schedule.
  KernelBody body;
  /// The same op written against raw thread ids, where there is such a kernel.
  KernelBody authored_body;
  /// The schedule to use when the caller has no preference.
  std::function<Schedule(Processor, DType, const Sizes&)> tune;
  /// In its place, where it gives one that uses tensor cores and the caller forbids them.
  std::function<Schedule(const Sizes&)> tune_without_tensor_cores;
  /// The longest chain of additions that ends in one result. Unset if nothing is summed.
  std::function<int64_t(const Schedule&, const Sizes&)> sum_depth;
  /// The steps of a run, idle lanes included, where the launch does not tell.
  std::function<double(const Schedule&, const Sizes&)> work;
  /// Whether any variance that it takes is summed after the mean, rather than by Welford's updates.
  bool has_two_pass_variance = false;
  /// Sizes that fill a large GPU. The listed schedules are tuned for them, and timed at them.
  Sizes typical_sizes;
  /// Whether even an entry made for given sizes takes them at launch.
  bool always_takes_sizes = false;

  const OpSignature& signature() const { return op_named(op); }
};

/// Block widths to sweep: around a warp, around the limit, and some that divide nothing.
inline Knob block_widths() {
  return {"threads_x",
          {1, 2, 3, 4, 7, 16, 31, 32, 33, 64, 96, 100, 128, 192, 256, 512, 1000, 1024}};
}
inline Knob block_heights() { return {"threads_y", {1, 2, 3, 4, 8}}; }
inline Knob vector_widths() { return {"vector", {1, 2, 4, 8, 16}}; }

inline Knob streaming_or_not() { return {"streaming", {0, 1}}; }

/// The lanes of the widest access that a GPU makes.
inline int64_t gpu_lanes(DType dtype) { return 16 / size_of(dtype); }

/// A cache line of f32: one AVX-512 register, or several narrower ones that hide latency.
inline constexpr int64_t kCpuLanes = 16;

inline bool has_avx512() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512f");
#else
  return false;
#endif
}

/// Whether a result of this many elements would only push its inputs out of a CPU's cache.
inline bool outgrows_cache(DType dtype, int64_t elements) {
  return elements > (int64_t{16} << 20) / size_of(dtype);
}

/// For a kernel that visits each element of a rows × cols result on its own.
Schedule tune_rows_of_runs(Processor processor, DType dtype, int64_t rows, int64_t cols);

}  // namespace assay
