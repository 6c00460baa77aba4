#pragma once

#include <memory>
#include <set>

#include <functional>
#include "core/base/error.h"
#include "core/base/finding.h"
#include "core/base/op.h"
#include "core/device/task.h"
#include "oracle/contract.h"

namespace assay {

namespace tensor {
class Program;
}

/// What a subject promises about its arithmetic in one case.
struct KernelContract : Contract {
  /// For a program that assay lowers itself: the longest chain of additions in each value's sum.
  std::function<std::optional<int64_t>(const tensor::Program&, uint32_t)> depth_of;
  /// Whether runs over different garbage gave the same results. An element that holds the poison
  /// was then written with that value, as an i8 may well be.
  bool has_written_all = false;
};

/// The results of several runs. Each run has a tensor for each of the reference's results.
using Candidates = std::span<const std::vector<HostTensor>>;

/// How a reference's tensors lie in memory.
struct Storage {
  /// The dtype of each float buffer that is not named below.
  DType dtype = DType::f32;
  Named<DType> exceptions;
};

/// A buffer cannot be stored in the dtype that was asked for.
class StorageError : public InputError {
 public:
  StorageError(std::string name, const std::string& why)
      : InputError("{} {}", name, why), buffer(std::move(name)) {}

  std::string buffer;
};

class Reference;

/// A smaller problem, whose one result is a window of a larger problem's result.
struct ReferencePart {
  std::shared_ptr<const Reference> reference;
  Sizes sizes;
  /// For each buffer of its signature: the window of the larger problem that the buffer holds.
  std::vector<BufferWindow> sources;
};

/// What a subject must compute: a catalog op, or a tensor program. Its members may be called from
/// several threads.
class Reference : public std::enable_shared_from_this<Reference> {
 public:
  /// These two throw StorageError.
  static std::shared_ptr<const Reference> of_op(const OpSignature& op, const Storage& storage);
  /// The program's f32 inputs of rank 0 are scalars. It may use the `ambient` sizes without
  /// declaring them. Throws tensor::ParseError.
  static std::shared_ptr<const Reference> of_program(std::string text, const Storage& storage,
                                                     const Sizes& ambient);

  virtual ~Reference() = default;

  /// Its sizes, its scalars, and the buffers whose shapes are given by sizes alone.
  const OpSignature& signature() const { return signature_; }
  /// The dtype of the buffers that do not have one of their own.
  DType dtype() const { return dtype_; }
  /// All its buffers, dense: those of the signature, and then any further results. Where the
  /// kernel's arguments are worked out from the signature's inputs, those come between, as scratch.
  virtual std::vector<BufferDesc> buffers(const Sizes& sizes) const = 0;

  /// The elements in the largest of those. Saturates.
  virtual int64_t largest_buffer(const Sizes& sizes) const { return largest_in_signature(sizes); }
  virtual int64_t largest_in_signature(const Sizes& sizes) const {
    return assay::largest_buffer(signature_, sizes);
  }
  virtual Sizes typical_sizes() const = 0;
  virtual bool allows(const Sizes& /*sizes*/) const { return true; }

  /// The elements that the formula steps over: m * n * k for a matrix product.
  virtual double formula_steps(const Sizes& sizes) const = 0;
  /// Roughly the elements of an elementwise op that would take a kernel as long.
  virtual double work(const Sizes& sizes) const = 0;
  /// The oracle's time to judge a whole case, counted in steps of the simulator.
  virtual double oracle_steps(const Sizes& sizes) const = 0;

  virtual std::vector<HostTensor> true_results(const OpCall& call,
                                               const Contract& contract) const = 0;
  /// One outcome for each candidate. Judging several at once shares the oracle's work.
  virtual std::vector<Outcome> judge(const OpCall& call, const KernelContract& contract,
                                     Candidates candidates) const = 0;

  /// Nothing if that window of a result cannot be worked out by itself.
  virtual std::optional<ReferencePart> part(const Sizes& sizes,
                                            const BufferWindow& window) const = 0;

  /// The catalog's op, if the catalog and other libraries have kernels for the same buffers.
  virtual const OpSignature* catalog_op() const { return nullptr; }
  /// Throws InputError if the program is ill typed or too large at these sizes.
  virtual std::shared_ptr<const tensor::Program> program(const Sizes& sizes) const = 0;
  /// The whole numbers that are written in it.
  virtual std::set<int64_t> numbers() const { return {}; }
  /// Whether a buffer, or any value of its program, is fp8.
  virtual bool has_fp8() const;

 protected:
  Reference(OpSignature signature, DType dtype) : signature_(std::move(signature)), dtype_(dtype) {}

 private:
  OpSignature signature_;
  DType dtype_;
};

/// Gives the signature's buffers the dtypes that `storage` names. Throws StorageError.
void apply_storage(const Storage& storage, OpSignature& signature);

/// Throws StorageError unless a buffer that is computed in `computed` may be stored as `stored`.
void check_storage(const BufferSpec& buffer, DType computed, DType stored);

}  // namespace assay
