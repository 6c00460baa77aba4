#include <Eigen/Core>
#include <algorithm>

#include "core/base/util/integer.h"
#include "core/base/util/parallel.h"
#include "oracle/bounds/summation.h"
#include "oracle/bounds/tensor_ops.h"
#include "oracle/row_answer.h"

namespace assay::oracle {
namespace {

/// One operand of one batch, as lines that run along the contraction. It holds a slice of them.
template <class Number>
struct Factor {
  using Matrix = Eigen::Matrix<Number, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

  std::function<Bounds(int64_t, int64_t)> at;
  Matrix value;
  Matrix radius;
  /// These two cover all slices so far.
  std::vector<SumFacts> facts;
  /// Lines with an infinity, a NaN or an extreme magnitude are zeros here, and go term by term.
  std::vector<char> is_irregular;

  Factor(int64_t lines, std::function<Bounds(int64_t, int64_t)> element)
      : at(std::move(element)), facts(lines), is_irregular(lines) {}

  void load(int64_t start, int64_t length) {
    value.resize(std::ssize(facts), length);
    radius.resize(std::ssize(facts), length);
    parallel_ranges(std::ssize(facts), 64, [&](int64_t first, int64_t end) {
      for (int64_t line = first; line < end; ++line) {
        for (int64_t i = 0; i < length; ++i) set(line, i, at(line, start + i));
      }
    });
  }

  void set(int64_t line, int64_t i, const Bounds& x) {
    // Within this, no product overflows or underflows as a Number.
    constexpr Real kReach = std::is_same_v<Number, double> ? 0x1p400L : 0x1p4000L;
    const bool is_regular = x.is_finite() && x.magnitude() < kReach &&
                            (x.magnitude() == 0 || x.magnitude() > 1 / kReach);
    if (!is_regular) is_irregular[line] = 1;
    const Real centre = value(line, i) = is_regular ? static_cast<Number>(x.value) : 0;
    radius(line, i) =
        is_regular ? static_cast<Number>(std::max(x.high - centre, centre - x.low)) : 0;
    facts[line].add(x);
  }
};

/// The products of all regular lines at once. Number has at least 11 bits more than the dtype.
template <class Number>
class Product {
 public:
  using Matrix = Factor<Number>::Matrix;

  Product(Factor<Number> left, Factor<Number> right, const MatrixSizes& s)
      : a_(std::move(left)),
        b_(std::move(right)),
        length_(s.k),
        value_(Matrix::Zero(s.m, s.n)),
        magnitude_(Matrix::Zero(s.m, s.n)) {
    // An eighth of the operands, in this form, takes about the room that all of them do as f32.
    const int64_t slice = std::max(ceil_div(s.k, 8), kPiece / (s.m + s.n));
    for (int64_t start = 0; start < s.k; start += slice)
      add_slice(start, std::min(slice, s.k - start));
    for (Factor<Number>* factor : {&a_, &b_}) {
      factor->value = factor->radius = Matrix();
      factor->at = nullptr;
    }
  }

  bool covers(int64_t row, int64_t column) const {
    return a_.is_irregular[row] == 0 && b_.is_irregular[column] == 0;
  }

  bool covers_all() const {
    return std::ranges::count(a_.is_irregular, 1) + std::ranges::count(b_.is_irregular, 1) == 0;
  }

  Bounds at(const Arithmetic& arithmetic, int64_t row, int64_t column) const {
    const SumFacts& a = a_.facts[row];
    const SumFacts& b = b_.facts[column];
    SumFacts facts{std::min(a.nonzero, b.nonzero), magnitude_(row, column), std::nullopt, true};
    if (facts.magnitude == 0) facts.nonzero = 0;
    if (a.quantum && b.quantum) facts.quantum = *a.quantum + *b.quantum;
    const Real value = value_(row, column);
    Real radius = radius_.size() == 0 ? 0 : radius_(row, column);
    if (!facts.is_exact(arithmetic)) {
      radius +=
          static_cast<Real>(length_ + 2) * std::numeric_limits<Number>::epsilon() * facts.magnitude;
    }
    return facts.widen(arithmetic, {value, value - radius, value + radius});
  }

 private:
  void add_slice(int64_t start, int64_t length) {
    a_.load(start, length);
    b_.load(start, length);
    const Matrix b_reach = b_.value.cwiseAbs() + b_.radius;
    add_product(value_, a_.value, b_.value);
    add_product(magnitude_, a_.value.cwiseAbs() + a_.radius, b_reach);
    if (a_.radius.isZero(0) && b_.radius.isZero(0)) return;
    if (radius_.size() == 0) radius_.setZero(value_.rows(), value_.cols());
    add_product(radius_, a_.value.cwiseAbs(), b_.radius);
    add_product(radius_, a_.radius, b_reach);
  }

  static void add_product(Matrix& sum, const Matrix& a, const Matrix& b) {
    parallel_ranges(a.rows(), 64, [&](int64_t first, int64_t end) {
      sum.middleRows(first, end - first).noalias() +=
          a.middleRows(first, end - first) * b.transpose();
    });
  }

  Factor<Number> a_;
  Factor<Number> b_;
  int64_t length_;
  Matrix value_;
  Matrix magnitude_;
  /// Empty if both operands are exact.
  Matrix radius_;
};

template <class Number>
BoundsTensor multiply(const Arithmetic& arithmetic, const BoundsTensor& lhs,
                      const BoundsTensor& rhs, const MatrixSizes& s, bool is_read_once) {
  const auto left = [=](int64_t batch, int64_t row, int64_t i) {
    return arithmetic.factor(lhs[(batch * s.m + row) * s.k + i]);
  };
  const auto right = [=](int64_t batch, int64_t column, int64_t i) {
    return arithmetic.factor(rhs[(batch * s.k + i) * s.n + column]);
  };
  // Integers wrap, and short sums gain nothing from matrices.
  constexpr int64_t kShortest = 8;
  auto products = std::make_shared<std::vector<Product<Number>>>();
  for (int64_t batch = 0; is_float(arithmetic.dtype()) && s.k >= kShortest && batch < s.batch;
       ++batch) {
    products->emplace_back(Factor<Number>(s.m, std::bind_front(left, batch)),
                           Factor<Number>(s.n, std::bind_front(right, batch)), s);
  }
  const auto element = [=](int64_t index) {
    const int64_t batch = index / (s.m * s.n);
    const int64_t row = index / s.n % s.m;
    const int64_t column = index % s.n;
    if (!products->empty() && (*products)[batch].covers(row, column))
      return (*products)[batch].at(arithmetic, row, column);
    Summation sum(arithmetic);
    for (int64_t i = 0; i < s.k && !sum.is_settled(); ++i)
      sum.add_product(left(batch, row, i), right(batch, column, i));
    return sum.total();
  };
  const int64_t size = s.batch * s.m * s.n;
  // A short sum, or a look into the products, is cheap enough to do again at each read.
  if (s.k < kShortest) {
    std::vector<BoundsTensor> one_for_each_read(s.k, lhs);
    one_for_each_read.insert(one_for_each_read.end(), s.k, rhs);
    return BoundsTensor::derived(size, one_for_each_read, element);
  }
  if (is_read_once ||
      (!products->empty() && std::ranges::all_of(*products, &Product<Number>::covers_all)))
    return BoundsTensor::derived(size, {}, element);
  return BoundsTensor::computed(size, s.k, element);
}

}  // namespace

BoundsTensor matmul(const Arithmetic& arithmetic, const BoundsTensor& lhs, const BoundsTensor& rhs,
                    MatrixSizes sizes, bool is_read_once) {
  if (sizes.m == 0 || sizes.n == 0) sizes.batch = 0;
  return arithmetic.dtype() == DType::f64
             ? multiply<Real>(arithmetic, lhs, rhs, sizes, is_read_once)
             : multiply<double>(arithmetic, lhs, rhs, sizes, is_read_once);
}

}  // namespace assay::oracle
