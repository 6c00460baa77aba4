#include "properties/tests/parsers/harness.h"

#include <array>
#include <random>
#include <set>

#include "core/base/error.h"
#include "core/base/util/files.h"

namespace assay::fuzzing {
namespace {

constexpr std::array kEdges{"0",
                            "1",
                            "-1",
                            "33",
                            "1025",
                            "65536",
                            "2147483647",
                            "2147483648",
                            "4294967296",
                            "4611686018427387904",
                            "9223372036854775807",
                            "9223372036854775808",
                            "18446744073709551615",
                            "1e308",
                            "0.5"};

/// The word, or else the one character, at some place of a text that is not empty.
std::string_view some_word(std::string_view text, std::mt19937_64& random) {
  const auto is_in_word = [&](size_t at) {
    return std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_';
  };
  size_t first = random() % text.size();
  if (!is_in_word(first)) return text.substr(first, 1);
  size_t end = first;
  while (first > 0 && is_in_word(first - 1)) --first;
  while (end < text.size() && is_in_word(end)) ++end;
  return text.substr(first, end - first);
}

}  // namespace

bool accepts(const Harness& harness, std::string_view input) {
  try {
    harness.read(input);
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::string mutated(std::string input, const std::vector<std::string>& seeds, uint64_t seed) {
  std::mt19937_64 random(seed);
  const std::string& other = seeds[random() % seeds.size()];
  if (input.empty()) return other;
  const uint64_t kind = random() % 8;
  std::string_view word = some_word(input, random);
  for (int tries = 0; kind < 2 && tries < 50 && (word[0] < '0' || word[0] > '9'); ++tries)
    word = some_word(input, random);
  const size_t at = word.data() - input.data();
  const size_t stretch = 1 + random() % 60;
  switch (kind) {
    case 0:
    case 1: return input.replace(at, word.size(), kEdges.at(random() % kEdges.size()));
    case 2: return input.replace(at, word.size(), std::string(some_word(input, random)));
    case 3: return input.replace(at, word.size(), some_word(other, random));
    case 4: return input.erase(at, word.size());
    case 5: return input.erase(at, stretch);
    case 6: return input.insert(at, other, random() % other.size(), stretch);
    default: return input.replace(at, 1, 1, static_cast<char>(random()));
  }
}

std::vector<std::string> files_in(const std::string& folder, std::string_view extension) {
  const std::set<std::filesystem::path> paths(
      std::filesystem::directory_iterator(ASSAY_SOURCE_DIR "/" + folder), {});
  std::vector<std::string> contents;
  for (const std::filesystem::path& path : paths) {
    if (path.extension() == extension) contents.push_back(read_file(path));
  }
  return contents;
}

}  // namespace assay::fuzzing
