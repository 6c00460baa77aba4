#include <Eigen/Core>

#include "core/base/util/integer.h"
#include "core/base/util/parallel.h"
#include "oracle/ops/summation.h"

namespace assay::oracle {
namespace {

/// Its magnitude if it is one, with too small a radius to be any other fp8, or else 0.
double as_power_of_two(const Ball& ball) {
  const double magnitude = std::abs(ball.value);
  const bool is_power = std::isnormal(magnitude) && std::ilogb(magnitude) == lowest_bit(magnitude);
  return is_power && ball.radius < magnitude / 32 ? magnitude : 0;
}

/// One operand of one batch, as lines that run along the contraction. It holds a slice of them.
template <class Number>
struct Factor {
  using Matrix = Eigen::Matrix<Number, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

  Matrix value;
  Matrix radius;
  /// These two cover all slices so far. A line's `reach` is that of its largest element.
  std::vector<SumFacts> facts;
  /// Lines with an infinity, a NaN or an extreme magnitude are zeros here, and go term by term.
  std::vector<char> is_irregular;

  explicit Factor(int64_t lines) : facts(lines, {.least_power = HUGE_VAL}), is_irregular(lines) {}

  /// Line i of the slice starts at first + i * stride.
  void load(const BoundsTensor& x, int64_t first, int64_t stride, int64_t length) {
    value.resize(std::ssize(facts), length);
    radius.resize(std::ssize(facts), length);
    const int64_t group = std::max<int64_t>(Tile::kLength / length, 1);
    parallel_ranges(ceil_div(std::ssize(facts), group), 16, [&](int64_t begin, int64_t end) {
      std::vector<int64_t> positions;
      for (int64_t line = begin * group; line < std::min(end * group, std::ssize(facts));
           line += group) {
        const int64_t lines = std::min(group, std::ssize(facts) - line);
        positions.clear();
        for (int64_t i = 0; lines > 1 && i < lines; ++i) {
          for (int64_t j = 0; j < length; ++j) positions.push_back(first + (line + i) * stride + j);
        }
        const Tile tile =
            x.read(lines > 1 ? Positions(positions) : Positions(first + line * stride, length));
        for (int64_t i = 0; i < lines; ++i) take(line + i, tile, i * length);
      }
    });
  }

  void take(int64_t line, const Tile& tile, int64_t first) {
    // Within this, no product overflows or underflows as a Number.
    constexpr auto kRange =
        static_cast<Number>(std::is_same_v<Number, double> ? 0x1p400L : 0x1p4000L);
    SumFacts& own = facts[line];
    for (int64_t i = 0; i < value.cols(); ++i) {
      const Ball& ball = tile[first + i];
      Number centre = ball.value;
      Number spread = ball.radius;
      if (!ball.is_held()) std::tie(centre, spread) = as_ball(tile.bounds(first + i));
      const Number magnitude = std::abs(centre) + spread;
      const bool is_regular = magnitude < kRange && (magnitude == 0 || magnitude > 1 / kRange);
      if (!is_regular) is_irregular[line] = 1;
      value(line, i) = is_regular ? centre : 0;
      radius(line, i) = is_regular ? spread : 0;
      if (!is_regular || magnitude == 0) continue;
      ++own.nonzero;
      own.quantum =
          ball.radius == 0 ? std::min(own.quantum, lowest_bit(ball.value)) : SumFacts::kInexact;
      if (own.least_power > 0) own.least_power = std::min(own.least_power, as_power_of_two(ball));
      own.reach =
          std::max({own.reach, static_cast<double>(magnitude), ball.is_held() ? ball.reach : 0});
    }
  }

  /// 1 for each element that may differ from 0, and 0 for the others.
  Matrix nonzeros() const {
    return ((value.cwiseAbs() + radius).array() > 0).template cast<Number>();
  }

  static std::pair<Number, Number> as_ball(const Bounds& x) {
    if (!x.is_finite()) return {0, NAN};
    const Bounds all = x.hull();
    const auto centre = static_cast<Number>(x.value);
    return {centre, static_cast<Number>(std::max(all.high - centre, centre - all.low))};
  }
};

/// The products of all regular lines of one batch. Number has at least 11 bits more than the dtype.
template <class Number>
class Product {
 public:
  using Matrix = Factor<Number>::Matrix;

  Product(const BoundsTensor& lhs, const BoundsTensor& rhs, const MatrixSizes& s, int64_t batch,
          const Step& step)
      : a_(s.m), b_(s.n), length_(s.k), value_(Matrix::Zero(s.m, s.n)) {
    const Pass::Kind pass = step.pass.kind;
    if (pass <= Pass::likely && step.leeway.is_of_fp8) nonzero_.setZero(s.m, s.n);
    if (pass != Pass::bias) magnitude_.setZero(s.m, s.n);
    // An eighth of the operands, in this form, takes about the room that all of them do as f32.
    // A pass of noise also takes its partial sums from the slices.
    const int64_t least = pass == Pass::noise ? 32 : 16 * Tile::kLength * 4 / (s.m + s.n);
    const int64_t slice = std::max(ceil_div(s.k, 8), least);
    for (int64_t start = 0; start < s.k; start += slice) {
      const int64_t length = std::min(slice, s.k - start);
      a_.load(lhs, batch * s.m * s.k + start, s.k, length);
      b_.load(rhs, batch * s.n * s.k + start, s.k, length);
      add_product(value_, a_.value, b_.value);
      if (pass <= Pass::likely) add_bounds();
      if (nonzero_.size() > 0) add_product(nonzero_, a_.nonzeros(), b_.nonzeros());
      if (pass == Pass::noise) add_noise();
    }
    for (Factor<Number>* factor : {&a_, &b_}) factor->value = factor->radius = Matrix();
  }

  bool covers(int64_t row, int64_t column) const {
    return a_.is_irregular[row] == 0 && b_.is_irregular[column] == 0;
  }
  bool covers_all() const {
    return std::ranges::count(a_.is_irregular, 1) + std::ranges::count(b_.is_irregular, 1) == 0;
  }

  void total(const SumRule& rule, Pass::Kind pass, int64_t row, int64_t column, Tile& tile,
             int64_t i) const {
    const SumFacts& a = a_.facts[row];
    const SumFacts& b = b_.facts[column];
    const Number value = value_(row, column);
    const Number second = magnitude_.size() == 0 ? 0 : magnitude_(row, column);
    const Number third = radius_.size() == 0 ? 0 : radius_(row, column);
    SumFacts facts{length_, second == 0 ? 0 : std::min(a.nonzero, b.nonzero), second,
                   SumFacts::kInexact, true};
    if (nonzero_.size() > 0) facts.nonzero = static_cast<int64_t>(nonzero_(row, column));
    facts.reach = static_cast<double>(length_) * std::max(a.reach, 1.0) * std::max(b.reach, 1.0);
    if (facts.nonzero > 0) facts.least_power = a.least_power * b.least_power;
    if (pass == Pass::noise) {
      facts.squares = static_cast<double>(second);
      facts.peak = static_cast<double>(third);
    } else if (a.quantum != SumFacts::kInexact && b.quantum != SumFacts::kInexact) {
      facts.quantum = a.quantum + b.quantum;
    }
    if constexpr (std::is_same_v<Number, double>) {
      // The errors of a line's factors are likely to cancel.
      const double share = pass == Pass::likely ? std::min(3 / std::sqrt(length_), 1.0) : 1;
      rule.finish(facts, Ball{value, pass == Pass::noise ? 0 : share * third}, tile, i);
    } else {
      rule.finish(facts, Bounds::around(value, third), tile, i);
    }
  }

 private:
  void add_bounds() {
    const Matrix b_reach = b_.value.cwiseAbs() + b_.radius;
    add_product(magnitude_, a_.value.cwiseAbs() + a_.radius, b_reach);
    const bool is_left_exact = a_.radius.isZero(0);
    const bool is_right_exact = b_.radius.isZero(0);
    if (radius_.size() == 0 && !(is_left_exact && is_right_exact))
      radius_.setZero(value_.rows(), value_.cols());
    if (!is_right_exact) add_product(radius_, a_.value.cwiseAbs(), b_.radius);
    if (!is_left_exact) add_product(radius_, a_.radius, b_reach);
  }

  void add_noise() {
    add_product(magnitude_, a_.value.cwiseAbs2(), b_.value.cwiseAbs2());
    if (radius_.size() == 0) radius_.setZero(value_.rows(), value_.cols());
    radius_ = radius_.cwiseMax(value_.cwiseAbs());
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
  /// In a pass of noise, this holds the sums of the terms' squares.
  Matrix magnitude_;
  /// Empty if both operands are exact. In a pass of noise, this holds the largest partial sums.
  Matrix radius_;
  /// The terms that may differ from 0. They are counted only for fp8, where each costs so much.
  Matrix nonzero_;
};

/// Sets tile[i] to the product of the two lines that start at these elements.
void multiply_lines(const Step& step, const BoundsTensor& lhs, int64_t left,
                    const BoundsTensor& rhs, int64_t right, int64_t length, Tile& tile, int64_t i) {
  // A NaN may settle the sum early.
  constexpr int64_t kPiece = 64;
  Summation sum(step, true);
  for (int64_t start = 0; start < length && !sum.is_settled(); start += kPiece) {
    Tile terms = lhs.read(left + start, std::min(kPiece, length - start));
    const Tile others = rhs.read(right + start, terms.size());
    for (int64_t j = 0; j < terms.size() && !sum.is_settled(); ++j) {
      if (const double product = terms[j].value * others[j].value;
          step.math.suits_balls() && std::isfinite(product) && sum.is_unbounded()) {
        sum.add_to_unbounded(product);
        continue;
      }
      combine(step, tensor::Binary::mul, terms, j, others, j);
      sum.add(terms, j, 1);
    }
  }
  sum.total(tile, i);
}

template <class Number>
BoundsTensor multiply(const Step& step, BoundsTensor lhs, BoundsTensor rhs, const MatrixSizes& s) {
  auto products = std::make_shared<std::vector<Product<Number>>>();
  // Integers wrap, so they go term by term too.
  if (is_float(step.math.dtype()) && s.k > 0 && !SumRule(step).needs_terms()) {
    for (int64_t batch = 0; batch < s.batch; ++batch)
      products->emplace_back(lhs, rhs, s, batch, step);
  }
  const bool is_covered =
      !products->empty() && std::ranges::all_of(*products, &Product<Number>::covers_all);
  // Each line is then read many times over.
  if (!is_covered && s.n > 4) lhs = lhs.kept();
  if (!is_covered && s.m > 4) rhs = rhs.kept();
  const auto read = [=](const Positions& wanted) {
    const SumRule rule(step);
    Tile tile(wanted.size());
    for (int64_t i = 0; i < tile.size(); ++i) {
      const auto [line, column] = std::div(wanted[i], s.n);
      const auto [batch, row] = s.batch == 1 ? std::ldiv_t{0, line} : std::div(line, s.m);
      if (!products->empty() && (*products)[batch].covers(row, column)) {
        (*products)[batch].total(rule, step.pass.kind, row, column, tile, i);
      } else {
        multiply_lines(step, lhs, line * s.k, rhs, (batch * s.n + column) * s.k, s.k, tile, i);
      }
    }
    return tile;
  };
  const int64_t size = s.batch * s.m * s.n;
  // A look into the products is cheap enough to do again at each read.
  if (is_covered || step.leeway.is_only_stored) return BoundsTensor::derived(size, {}, read);
  return BoundsTensor::computed(
      size, s.k, [&](int64_t first, Tile& tile) { tile = read({first, tile.size()}); });
}

}  // namespace

BoundsTensor matmul(const Step& step, const BoundsTensor& lhs, const BoundsTensor& rhs,
                    MatrixSizes sizes) {
  if (sizes.m == 0 || sizes.n == 0) sizes.batch = 0;
  return step.math.dtype() == DType::f64 ? multiply<Real>(step, lhs, rhs, sizes)
                                         : multiply<double>(step, lhs, rhs, sizes);
}

}  // namespace assay::oracle
