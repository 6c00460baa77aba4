#include "core/ptx/type.h"

#include <map>

namespace assay::ptx {

std::optional<Type> Type::named(std::string_view name) {
  static const std::map<std::string_view, Type> types{{"pred", kPredicate},
                                                      {"b8", {untyped, 8}},
                                                      {"b16", {untyped, 16}},
                                                      {"b32", kB32},
                                                      {"b64", kB64},
                                                      {"u8", {unsigned_integer, 8}},
                                                      {"u16", {unsigned_integer, 16}},
                                                      {"u32", {unsigned_integer, 32}},
                                                      {"u64", {unsigned_integer, 64}},
                                                      {"s8", {signed_integer, 8}},
                                                      {"s16", {signed_integer, 16}},
                                                      {"s32", {signed_integer, 32}},
                                                      {"s64", {signed_integer, 64}},
                                                      {"u16x2", {unsigned_integer, 32, true}},
                                                      {"s16x2", {signed_integer, 32, true}},
                                                      {"f16", kF16},
                                                      {"f16x2", {ieee, 32, true}},
                                                      {"bf16", {brain, 16}},
                                                      {"bf16x2", {brain, 32, true}},
                                                      {"tf32", {tensor, 32}},
                                                      {"f32", kF32},
                                                      {"f64", kF64}};
  const auto found = types.find(name);
  return found == types.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace assay::ptx
