#pragma once

#include "core/kernel/program.h"

namespace assay {

enum class Layer : uint8_t { logical, authored };
std::string_view name_of(Layer layer);

struct NamedAxis {
  std::string name;
  /// Unset when the extent arrives at launch.
  std::optional<int64_t> extent;

  bool operator==(const NamedAxis&) const = default;
};

struct BufferShape {
  std::string name;
  DType dtype;
  std::vector<NamedAxis> axes;

  bool operator==(const BufferShape&) const = default;
};

/// What an entry declares that it was made for.
struct Specialization {
  DType dtype = DType::f32;
  std::string operation;
  /// Buffers only: scalars are not inputs.
  std::vector<BufferShape> inputs;
  std::vector<BufferShape> outputs;
  /// Unset for a family, whose launch follows from its sizes.
  std::optional<Launch> launch;
  /// Unset for an authored program.
  std::optional<Schedule> schedule;

  /// The extents that are fixed.
  Sizes sizes() const;

  bool operator==(const Specialization&) const = default;
};

struct Descriptor {
  std::string target;
  int version = 1;
  Layer layer = Layer::logical;
  std::string category;
  /// The name of the signature that the program implements.
  std::string op;
  Specialization specialization;
  bool operator==(const Descriptor&) const = default;
};

struct Entry {
  Descriptor descriptor;
  Program program;
};

/// The target with its dots as underscores.
std::string device_symbol(std::string_view target);

/// Where the descriptor disagrees with the program or with the op's signature, if anywhere.
std::optional<std::string> find_inconsistency(const Entry& entry);

}  // namespace assay
