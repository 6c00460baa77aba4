#pragma once

#include "core/catalog/catalog.h"

namespace assay {

/// The per-column parameters that a normalization applies.
enum class Affine : uint8_t { none, scale, scale_bias };

/// An op as a caller thinks of it: rmsnorm{scale}, layernorm{scale_bias}, gelu.
struct Kind {
  std::string name;
  Affine affine = Affine::none;

  bool operator==(const Kind&) const = default;
};

struct Request {
  DType dtype;
  Kind kind;
  Sizes sizes;
  std::optional<Schedule> schedule;
};

struct Selection {
  Kind kind;
  Descriptor descriptor;
};

/// The fixed entry that matches exactly, if there is one.
std::optional<Selection> select(const Request& request);

/// That entry, or else a family entry that takes these sizes, tuned for the processor unless the
/// request has a schedule. Throws InputError if the catalog cannot serve the request.
Instance specialize(const Request& request, Processor processor);

/// The kind that asks for this op.
Kind kind_of(std::string_view op);

}  // namespace assay
