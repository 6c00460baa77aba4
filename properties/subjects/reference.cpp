#include "properties/subjects/reference.h"

#include "core/base/error.h"
#include "core/tensor/program.h"

namespace assay {

bool Reference::has_fp8() const {
  const auto is_stored_so = [&](const BufferSpec& spec) { return is_fp8(spec.dtype(dtype_)); };
  if (std::ranges::any_of(signature_.buffers, is_stored_so)) return true;
  const Sizes sizes = typical_sizes();
  if (catalog_op() != nullptr || !allows(sizes)) return false;
  const std::shared_ptr<const tensor::Program> own = program(sizes);
  for (tensor::ValueId value = 0; value < own->value_count(); ++value) {
    if (is_fp8(own->type_of(value).dtype())) return true;
  }
  return false;
}

void check_storage(const BufferSpec& buffer, DType computed, DType stored) {
  if (is_result(buffer.role)) {
    if (is_float(computed) ? is_float(stored) && is_subset(stored, computed) : !is_float(stored))
      return;
    throw StorageError(buffer.name, fmt::format("is computed in {}, so it cannot be stored as {}",
                                                name_of(computed), name_of(stored)));
  }
  // The oracle reads an index in full, whatever dtype the program gives it.
  if (!buffer.indexed_axis.empty() && is_integer(stored)) return;
  if (!is_subset(stored, computed)) {
    throw StorageError(buffer.name,
                       fmt::format("is read as {}, which cannot hold every value of {}",
                                   name_of(computed), name_of(stored)));
  }
}

void apply_storage(const Storage& storage, OpSignature& signature) {
  for (BufferSpec& buffer : signature.buffers) {
    const auto stored = storage.exceptions.find(buffer.name);
    if (stored == storage.exceptions.end()) continue;
    check_storage(buffer, buffer.dtype(DType::f32), stored->second);
    if (buffer.role == BufferRole::accumulator && stored->second != buffer.dtype(DType::f32))
      throw StorageError(buffer.name, "holds counts, which are stored as i32");
    buffer.fixed_dtype = stored->second;
  }
}

}  // namespace assay
