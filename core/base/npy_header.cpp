#include "core/base/npy_header.h"

#include <charconv>
#include <set>

#include "core/base/error.h"

namespace assay {
namespace {

constexpr size_t kMostAxes = 64;  // NumPy's own limit.

class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : text_(text) {}

  NpyHeader parse() {
    NpyHeader header;
    std::set<std::string> seen;
    expect("{");
    parse_list("}", [&] {
      const std::string key = quoted();
      expect(":");
      parse_field(key, header);
      seen.insert(key);
    });
    skip_space();
    if (at_ != text_.size()) fail("the end of the header");
    for (const char* key : {"descr", "fortran_order", "shape"}) {
      if (!seen.contains(key)) throw InputError("the header has no '{}'", key);
    }
    return header;
  }

 private:
  void parse_field(const std::string& key, NpyHeader& header) {
    if (key == "descr") {
      if (accept("[")) throw InputError("it holds a structured array; save one field of it");
      header.descr = quoted();
    } else if (key == "fortran_order") {
      header.fortran_order = accept("True");
      if (!header.fortran_order && !accept("False")) fail("True or False");
    } else if (key == "shape") {
      header.shape = shape();
    } else {
      throw InputError("the header has an unknown key {:?}", key.substr(0, 40));
    }
  }

  Shape shape() {
    Shape extents;
    expect("(");
    parse_list(")", [&] { extents.push_back(integer()); });
    if (extents.size() > kMostAxes)
      throw InputError("its {} axes are over the limit of {}", extents.size(), kMostAxes);
    // An empty array has strides too, which must not overflow.
    Shape spanned = extents;
    std::erase(spanned, 0);
    element_count(spanned);
    return extents;
  }

  template <class Item>
  void parse_list(std::string_view close, Item item) {
    while (!accept(close)) {
      item();
      if (!accept(",")) {
        expect(close);
        return;
      }
    }
  }

  std::string quoted() {
    const char quote = accept("\"") ? '"' : '\'';
    if (quote == '\'') expect("'");
    const size_t end = text_.find(quote, at_);
    if (end == std::string_view::npos) fail("a closing quote");
    std::string result(text_.substr(at_, end - at_));
    at_ = end + 1;
    return result;
  }

  int64_t integer() {
    skip_space();
    int64_t value = 0;
    const auto [end, error] = std::from_chars(text_.begin() + at_, text_.end(), value);
    if (error != std::errc()) fail("an extent");
    at_ = end - text_.begin();
    accept("L");  // Python 2 wrote long integers so.
    return value;
  }

  void skip_space() { at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size()); }

  bool accept(std::string_view token) {
    skip_space();
    if (!text_.substr(at_).starts_with(token)) return false;
    at_ += token.size();
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail(fmt::format("'{}'", token));
  }

  [[noreturn]] void fail(std::string_view expected) const {
    throw InputError("the header is malformed: expected {} at character {}", expected, at_ + 1);
  }

  std::string_view text_;
  size_t at_ = 0;
};

}  // namespace

NpyHeader parse_npy_header(std::string_view text) { return HeaderParser(text).parse(); }

}  // namespace assay
