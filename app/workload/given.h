#pragma once

#include "app/cli/options.h"
#include "properties/subjects/subject.h"

namespace assay {

/// The leading extents of an array, which become the first axis of the op's buffer.
Shape merged_axes(const BufferSpec& spec, Shape shape);

/// What `--set`, `--input` and `--dtype` say, checked against the subjects that they are for.
/// Everything throws InputError.
class Given {
 public:
  Given(const Options& options, const Subjects& subjects, bool has_random_programs);

  /// Whether the subject has a dtype and variant that were asked for.
  bool wants(const Subject& subject) const;
  /// The dtype that was asked for, or else that of the inputs. Unset if there are several or none.
  std::optional<DType> dtype() const;

  /// All that were asked for.
  const std::vector<DType>& dtypes() const { return dtypes_; }

  /// Those that were fixed, and the subject's typical ones for the rest.
  Sizes sizes_or_typical(const Subject& subject) const;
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
  void add_input(const OpSignature& op, const BufferSpec& spec, const std::string& file,
                 HostTensor tensor);
  void check_shape(const OpSignature& op, const BufferSpec& spec, const Shape& shape) const;
  void check_programs(const Subjects& subjects) const;
  void check_stated_domain(const Subject& subject) const;
  void assume_bins(const OpSignature& op, const std::string& input, const Binning& binning);

  bool has_programs_;
  Pins pins_;
  Named<Shape> file_shapes_;
  std::string variant_;
  std::vector<DType> dtypes_;
  std::vector<std::string> notes_;
};

}  // namespace assay
