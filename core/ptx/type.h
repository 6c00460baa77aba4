#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string_view>

namespace assay::ptx {

/// The type of an instruction or a variable.
struct Type {
  enum Kind : uint8_t { predicate, untyped, unsigned_integer, signed_integer, ieee, brain, tensor };

  Kind kind = untyped;
  /// Of the whole, for a pair.
  int bits = 64;
  /// Two 16-bit values in one register.
  bool is_pair = false;

  /// From "f16x2".
  static std::optional<Type> named(std::string_view name);

  constexpr bool is_float() const { return kind >= ieee; }
  constexpr bool is_signed() const { return kind == signed_integer; }
  constexpr bool is_half() const { return is_float() && (is_pair || bits == 16); }
  constexpr int bytes() const { return (bits + 7) / 8; }
  constexpr uint64_t mask() const { return ~uint64_t{0} >> (64 - bits); }
  constexpr uint64_t top_bit() const { return uint64_t{1} << (bits - 1); }
  /// One of a pair, or the type itself.
  constexpr Type element() const { return {kind, is_pair ? 16 : bits}; }

  /// The low bits of `value` as an integer of this type, in 64 bits.
  constexpr uint64_t extend(uint64_t value) const {
    const uint64_t sign = is_signed() ? top_bit() : 0;
    return ((value & mask()) ^ sign) - sign;
  }

  /// Compares as the low bits of `value` do, as an integer of this type.
  template <std::unsigned_integral Word>
  constexpr auto ordinal(Word value) const {
    constexpr int kBits = 8 * sizeof(Word);
    const Word flip = is_signed() ? 0 : Word{1} << (kBits - 1);
    return static_cast<std::make_signed_t<Word>>((value << (kBits - bits)) ^ flip);
  }

  bool operator==(const Type&) const = default;
};

inline constexpr Type kPredicate{Type::predicate, 1};
inline constexpr Type kB32{Type::untyped, 32};
inline constexpr Type kB64{Type::untyped, 64};
inline constexpr Type kF16{Type::ieee, 16};
inline constexpr Type kF32{Type::ieee, 32};
inline constexpr Type kF64{Type::ieee, 64};

}  // namespace assay::ptx
