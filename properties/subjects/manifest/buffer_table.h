#pragma once

#include "properties/subjects/manifest/expression.h"
#include "properties/subjects/reference.h"

namespace assay {

/// A manifest's [buffers]: how the reference's tensors lie in memory, and what else the kernel is
/// passed. Reading it throws InputError with the line and the cause.
class BufferTable {
 public:
  /// The dtypes that it gives, which the reference is made with. The table may be missing.
  static Named<DType> read_dtypes(const std::optional<Setting>& table);

  BufferTable() = default;
  /// `buffers` are the reference's, at any sizes. `names` are those that an expression may use.
  BufferTable(const Setting& table, const std::vector<BufferDesc>& buffers, DType dtype,
              const std::vector<std::string>& names);

  /// Gives the reference's buffers their strides and presets, and joins each result that updates an
  /// input to that input. Throws InputError if that cannot be done at these sizes.
  void lay_out(const Bindings& bindings, std::vector<BufferDesc>& buffers) const;
  /// The scratch buffers. Throws LaunchError if a shape has no value.
  std::vector<BufferDesc> scratch(const Bindings& bindings) const;

  bool has_updates() const;
  bool has_strides(std::string_view buffer) const;
  /// The buffer whose memory this one shares, or else this one.
  std::string partner_of(const std::string& buffer) const;
  std::vector<Expression> expressions() const;

 private:
  struct Entry {
    std::string name;
    Origin origin;
    DType dtype = DType::f32;
    std::vector<Expression> strides;
    /// Only a scratch buffer has one.
    std::vector<Expression> shape;
    std::optional<Scalar> preset;
    std::string updates;
  };

  static Entry read_entry(const Setting& setting, const std::vector<BufferDesc>& buffers,
                          DType dtype, const std::vector<std::string>& names);
  void read_update(const Setting& updates, const std::vector<BufferDesc>& buffers,
                   Entry& entry) const;

  std::vector<Entry> entries_;
};

}  // namespace assay
