#pragma once

#include "properties/cases/case_source.h"

namespace assay {

/// Makes cases at chosen knobs and sizes, where the generators choose at random. Pins are kept. It
/// is for one thread.
class Placement {
 public:
  using Axes = std::vector<std::string>;

  /// What the inputs hold.
  enum Data : uint8_t {
    probe,  ///< Small integers, whose sums are exact; for a histogram, one bin; for a long sum of
            ///< fp8, `few_signs`.
    normal,
    negative,  ///< Far below 0, where a stale or missing 0 shows.
    drawn,
    positive,
    small,       ///< And positive. An exponential magnifies their rounding little.
    last_spike,  ///< The last column outweighs the rest, so it shows if that is missed.
    signs,       ///< A power of two or 0, so that even a sum of fp8 is exact at any length.
    few_signs,   ///< With so many zeros that one term outweighs the errors of all the others.
  };
  static Data data_in_turn(size_t turn) { return static_cast<Data>(turn % (drawn + 1)); }

  /// Both must outlive it.
  Placement(const Subject& subject, const Sampling& sampling)
      : subject_(subject), sampling_(sampling) {}

  /// All settings of the knobs if they are no more than `most`. Otherwise that many, among which
  /// are as many of each knob's values as can be.
  std::vector<Knobs> settings(size_t most) const;
  /// The sizes along the axes of each buffer, without repeats.
  std::vector<Axes> buffer_axes() const;
  /// The float inputs that are not pinned.
  std::vector<const BufferSpec*> free_floats() const;

  /// For one of settings().
  SizeRanges ranges(const Knobs& knobs) const;
  /// `length` along the rows of every buffer, and a few of everything else.
  Sizes modest(const Knobs& knobs, int64_t length) const;
  /// The sizes `wanted`, and any other at its least. All but one shrink until the case is quick.
  std::optional<Sizes> quick(const Knobs& knobs, const std::string& kept, Sizes wanted) const;
  /// Lengthens these axes, the first first, until they span `elements` or reach the domain's end.
  /// Nothing if the subject takes no such sizes.
  std::optional<Sizes> grown(const Knobs& knobs, Sizes sizes, const Axes& axes,
                             double elements) const;

  /// Sampled if it is large. Nothing if it is too large to judge even so.
  std::optional<Case> place(const Knobs& knobs, const Sizes& sizes, Data data, int64_t index) const;
  /// The same for a case that is only to be planned.
  Case place_anyway(const Knobs& knobs, const Sizes& sizes, Data data, int64_t index) const;

  /// Whether no result has an axis as long as this size, so that it is presumably summed over.
  bool is_summed(const std::string& name, const Sizes& sizes) const;

  /// Gives the case such inputs, and scalars that are nothing special.
  void set_data(Case& test, Data data) const;

 private:
  const Subject& subject_;
  const Sampling& sampling_;
  mutable std::optional<std::vector<Axes>> buffer_axes_;
};

/// Whether the oracle takes seconds at most over the whole of a case.
bool is_judgeable_whole(const Subject& subject, const Sizes& sizes);

/// Makes the case a sampled one, if that is how one of its size is judged.
void sample_if_large(const Subject& subject, Case& test);

}  // namespace assay
