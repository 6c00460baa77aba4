#include "core/lower/kernels.h"

#include "core/base/util/integer.h"
#include "core/catalog/row.h"
#include "core/lower/expression.h"

namespace assay::lower {
namespace {

using Values = Builder::Values;
using SiteVisitor = std::function<void(Site&, const Index&)>;

/// Loads that go lane by lane take many values each.
constexpr ir::Limits kLimits{.values = size_t{1} << 21};

Schedule overridden(Schedule schedule, int64_t cols, const Options& options) {
  schedule.vector = std::min(schedule.vector, next_power_of_two(cols));
  if (options.vector != 0) schedule.vector = options.vector;
  if (options.threads_x != 0) {
    const int64_t room = std::max<int64_t>(schedule.threads.count() / options.threads_x, 1);
    schedule.threads = {options.threads_x, std::min(schedule.threads.y, room)};
  }
  return schedule;
}

/// The dtype that vectors are sized for.
DType widest_dtype(const tensor::Program& program, DType dst, const ValueIds& inputs) {
  int64_t bytes = size_of(dst);
  for (const ValueId input : inputs)
    bytes = std::max(bytes, size_of(program.type_of(input).dtype()));
  if (bytes == 2) return DType::f16;
  return bytes == 8 ? DType::f64 : DType::f32;
}

/// Visits a rows × cols space, with the index of each run in row-major order.
void for_each_site(Builder& k, const RowSplit& space, const SiteVisitor& visit) {
  const auto visit_run = [&](const Int& row, const Index& run) {
    Site site = Site::of_run(row, space.rows, run, space.cols);
    visit(site, row * space.cols + run);
  };
  if (space.rows == 1) {
    k.for_each(k.axis("cols", space.cols), [&](const Index& run) { visit_run(k.i64(0), run); });
  } else {
    const Axis rows = k.axis("rows", space.rows);
    k.for_each(rows, k.axis("cols", space.cols), visit_run);
  }
}

void store(const Buffer<Value>& dst, const Index& index, const Value& value) {
  dst.store(index, cast(value, dst.dtype()));
}

Step make_step(const std::string& name, const Schedule& schedule, const Operand& dst,
               const std::vector<size_t>& inputs,
               const std::function<void(Builder&, const Buffer<Value>&)>& body) {
  const auto declare = [&](Builder& k) { body(k, k.buffer<Value>("dst", dst.dtype)); };
  const Program program = LogicalProgram{"tensor_" + name, declare}.apply(schedule, kLimits);
  Step step{program, program.kernel().launch.resolve(), {BufferSlot{dst.slot}}};
  for (const size_t input : inputs) step.arguments.emplace_back(BufferSlot{input});
  return step;
}

/// The kernel of one fused group.
class GroupKernel {
 public:
  GroupKernel(const Fusion& fusion, ValueId root, const ValueIds& wanted, const Operand& dst,
              const Options& options)
      : fusion_(fusion),
        root_(root),
        dst_(dst),
        options_(options),
        footprint_(fusion, root, wanted),
        dtype_(widest_dtype(fusion.program(), dst.dtype, footprint_.inputs)) {}

  /// Each thread has elements of its own.
  Step map(ValueId value) const {
    // Vectors stay within the last axis if coordinates matter, and are not worth it if that is
    // short.
    constexpr int64_t kShortest = 8;
    const tensor::Type& type = fusion_.program().type_of(value);
    const tensor::Names axes = long_axes(type.axes());
    const int64_t last = axes.empty() ? 1 : type.axis(axes.back()).extent;
    const int64_t cols = footprint_.needs_coordinates && last >= kShortest ? last : type.elements();
    const RowSplit space{type.elements() / cols, cols};
    Schedule schedule = tune_rows_of_runs(options_.processor, dtype_, space.rows, cols);
    if (footprint_.needs_coordinates && last < kShortest) schedule.vector = 1;
    if (footprint_.has_loops) schedule.items = 1;
    return build(overridden(schedule, cols, options_),
                 [&](Builder& k, Expression& e, const Buffer<Value>& dst) {
                   for_each_site(k, space, [&](Site& site, const Index& index) {
                     store(dst, index, e.at(value, site));
                   });
                 });
  }

  /// The threads along x share a row, and pass over it once for each fold and once to store it.
  Step by_rows(const RowSplit& split) const {
    const bool writes_rows = fusion_.program().type_of(root_).elements() != split.rows;
    return build(row_schedule(split, dtype_, options_),
                 [&](Builder& k, Expression& e, const Buffer<Value>& dst) {
                   k.cover(Dim::x, k.axis("rows", split.rows), k.block_shape().y);
                   const Int first = to_i64(k.block_id()) * k.block_shape().y;
                   const Int own = first + to_i64(k.thread_id(Dim::y));
                   const Bool exists = own < split.rows;
                   const Int row = min(own, split.rows - 1);
                   const Int length = select(exists, k.i64(split.cols), 0);
                   e.enter_row({split, row, length, k.vectors_aligned(k.i64(split.cols))});
                   if (writes_rows) {
                     e.pass({}, [&](Site& site, const Index& run, const Values& none) {
                       store(dst, row * split.cols + run, e.at(root_, site));
                       return none;
                     });
                   } else {
                     Site site = Site::at(row, split.rows);
                     const Value result = e.at(root_, site);
                     k.guard(exists & (k.thread_id() == 0), [&] { store(dst, row, result); });
                   }
                 });
  }

  Step scatter() const {
    const tensor::Program& program = fusion_.program();
    const tensor::Operation& operation = program.operation_of(root_);
    const tensor::Type& result = program.type_of(root_);
    const tensor::Axis& axis = result.axis(operation.as<tensor::ScatterAdd>()->axis);
    const tensor::Type& updates = program.operand_type(root_, 2);
    Schedule schedule = overridden(
        tune_rows_of_runs(options_.processor, dtype_, 1, updates.elements()), 1, options_);
    schedule.vector = 1;
    return build(schedule, [&](Builder& k, Expression& e, const Buffer<Value>& dst) {
      for_each_site(k, {1, updates.elements()}, [&](Site& site, const Index& /*index*/) {
        Coordinates coordinates = site.coordinates(updates.axes());
        Site in_indices = site.moved_to(program.operand_type(root_, 1).axes(), coordinates);
        const Int index = to_i64(e.at(operation.operands[1], in_indices));
        const Value update = e.at(operation.operands[2], site);
        coordinates.insert_or_assign(axis.name, Coordinate{index});
        k.guard(min(max(index, 0), axis.extent - 1) == index, [&] {
          dst.atomic_add(site.moved_to(result.axes(), coordinates).flat().base, update);
        });
      });
    });
  }

 private:
  Step build(const Schedule& schedule,
             const std::function<void(Builder&, Expression&, const Buffer<Value>&)>& body) const {
    return make_step(std::string(mnemonic(fusion_.program().operation_of(root_))), schedule, dst_,
                     {footprint_.inputs.begin(), footprint_.inputs.end()},
                     [&](Builder& k, const Buffer<Value>& dst) {
                       Expression expression(k, fusion_, root_, footprint_.inputs);
                       body(k, expression, dst);
                     });
  }

  const Fusion& fusion_;
  ValueId root_;
  Operand dst_;
  const Options& options_;
  Footprint footprint_;
  DType dtype_;
};

}  // namespace

Schedule row_schedule(const RowSplit& split, DType dtype, const Options& options) {
  Schedule schedule = tune_rows_of_runs(options.processor, dtype, split.rows, split.cols);
  schedule.items = 1;
  if (options.processor == Processor::gpu) schedule.threads = row_block_on_gpu(split.cols);
  schedule.threads.y = std::min(schedule.threads.y, next_power_of_two(split.rows));
  return overridden(schedule, split.cols, options);
}

Step compute_step(const Fusion& fusion, ValueId root, ValueId value, const Operand& dst,
                  const Options& options) {
  const GroupKernel kernel(fusion, root, {value}, dst, options);
  return fusion[root].split ? kernel.by_rows(*fusion[root].split) : kernel.map(value);
}

Step scatter_step(const Fusion& fusion, ValueId root, const Operand& dst, const Options& options) {
  const ValueIds& operands = fusion.program().operation_of(root).operands;
  return GroupKernel(fusion, root, {operands[1], operands[2]}, dst, options).scatter();
}

Step copy_step(const Operand& dst, const std::optional<Operand>& src, int64_t elements,
               const Options& options) {
  const DType dtype = size_of(dst.dtype) == 8 ? DType::f64 : DType::f32;
  const Schedule schedule =
      overridden(tune_rows_of_runs(options.processor, dtype, 1, elements), elements, options);
  const auto body = [&](Builder& k, const Buffer<Value>& to) {
    std::optional<Buffer<Value>> from;
    if (src) from = k.buffer<Value>("src", src->dtype);
    k.for_each(k.axis("n", elements),
               [&](const Index& i) { store(to, i, from ? from->load(i) : k.i32(0)); });
  };
  return make_step(src ? "copy" : "clear", schedule, dst,
                   src ? std::vector{src->slot} : std::vector<size_t>{}, body);
}

}  // namespace assay::lower
