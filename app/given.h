#pragma once

#include "app/options.h"
#include "properties/subject.h"

namespace assay {

/// What `--set`, `--input` and `--dtype` say, checked against the subjects that they are for.
/// Everything throws InputError.
class Given {
 public:
  Given(const Options& options, const Subjects& subjects);

  /// Whether the subject has a dtype and variant that were asked for.
  bool wants(const Subject& subject) const;
  /// The dtype that was asked for, or else that of the inputs. Unset if there are several or none.
  std::optional<DType> dtype() const;

  const Pins& pins() const { return pins_; }
  /// Empty unless one was set.
  const std::string& variant() const { return variant_; }
  /// The shape that an input had in its file, before its leading axes were merged.
  const Shape& file_shape(const std::string& input) const { return file_shapes_.at(input); }
  /// What was converted or assumed.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  void read_setting(const std::string& name, const std::string& value, const Subjects& subjects);
  void read_inputs(const std::vector<std::string>& assignments, const Subjects& subjects);
  void add_input(const BufferSpec& spec, const std::string& file, HostTensor tensor);
  void assume_bins(const OpSignature& op);

  Pins pins_;
  Named<Shape> file_shapes_;
  std::string variant_;
  std::vector<DType> dtypes_;
  std::vector<std::string> notes_;
};

}  // namespace assay
