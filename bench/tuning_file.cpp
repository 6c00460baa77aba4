#include "bench/tuning_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/util/files.h"
#include "core/base/util/parse_json.h"
#include "core/base/util/text.h"
#include "core/catalog/selection.h"
#include "core/catalog/target.h"

namespace assay {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kFormatName = "assay.tuning";
constexpr int kTuningVersion = 1;
constexpr size_t kMostEntries = 4096;

const Json& member(const Json& object, const char* key, bool (Json::*is_right)() const noexcept,
                   std::string_view kind) {
  if (!object.contains(key) || !(object.at(key).*is_right)())
    throw InputError("{:?} must be {}", key, kind);
  return object.at(key);
}

TunedSchedule decode_entry(const Json& entry) {
  const auto text = [&](const char* key) {
    return std::string(
        trimmed(member(entry, key, &Json::is_string, "a string").get<std::string>()));
  };
  const std::string backend = lower_case(text("backend"));
  if (backend != "cpu" && backend != "cuda")
    throw InputError("the back end must be cpu or cuda, not {:?}", backend);
  const std::optional<Instance> instance = parse_target(text("target"));
  if (!instance || instance->sizes)
    throw InputError("{:?} is not a family's target", text("target"));

  TunedSchedule tuned{backend == "cpu" ? Processor::cpu : Processor::gpu, text("device"),
                      *instance};
  const Json& sizes = member(entry, "sizes", &Json::is_object, "an object");
  for (const auto& size : sizes.items())
    tuned.sizes[size.key()] =
        member(sizes, size.key().c_str(), &Json::is_number_integer, "an integer");
  // Throws unless the target takes the sizes.
  specialize({instance->dtype, kind_of(instance->family->op), tuned.sizes, instance->schedule},
             tuned.processor);
  return tuned;
}

Json encode_entry(const TunedSchedule& tuned) {
  return {{"backend", tuned.processor == Processor::cpu ? "cpu" : "cuda"},
          {"device", tuned.device},
          {"sizes", tuned.sizes},
          {"target", target_of(tuned.instance)},
          {"time_ns", tuned.time_ns},
          {"replaced_time_ns", tuned.replaced_time_ns}};
}

/// The file as it is, so that keys which mean nothing here outlive a rewrite; and what it says.
struct Document {
  Json json{{"format", kFormatName}, {"version", kTuningVersion}, {"entries", Json::array()}};
  TuningTable table;

  Document() = default;

  explicit Document(const std::filesystem::path& path) {
    constexpr int kLimitMib = 4;
    constexpr int64_t kMostValues = 100'000;
    const std::string text = read_text(path, kLimitMib);
    try {
      json = parse_json<Json>(text, kMostValues);
      decode();
    } catch (const InputError& error) {
      throw InputError("{}: {}", path.string(), error.what());
    }
  }

  void decode() {
    if (!json.contains("format") || json.at("format") != kFormatName)
      throw InputError("it is not a tuning table, whose \"format\" is {:?}", kFormatName);
    const int64_t version = member(json, "version", &Json::is_number_integer, "an integer");
    if (version != kTuningVersion)
      throw InputError("it has version {}, and this assay reads up to version {}", version,
                       kTuningVersion);
    const Json& entries = member(json, "entries", &Json::is_array, "a list");
    if (entries.size() > kMostEntries)
      throw InputError("it is over the limit of {} entries", kMostEntries);
    for (const Json& entry : entries) {
      try {
        table.push_back(decode_entry(entry));
      } catch (const InputError& error) {
        throw InputError("entry {}: {}", table.size() + 1, error.what());
      }
    }
  }
};

/// On the folder, since the file is replaced. Where there are no locks, the last writer wins.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& file) {
    std::error_code ignored;
    const std::filesystem::path folder = absolute(file).parent_path();
    create_directories(folder, ignored);
    descriptor_ = open(folder.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor_ >= 0) flock(descriptor_, LOCK_EX);
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() {
    if (descriptor_ >= 0) close(descriptor_);
  }

 private:
  int descriptor_;
};

}  // namespace

TuningTable read_tuning_table(const std::filesystem::path& path) { return Document(path).table; }

void check_room_for_table(const std::filesystem::path& path) {
  const std::filesystem::path folder = absolute(path).parent_path();
  std::error_code error;
  create_directories(folder, error);
  if (!error && access(folder.c_str(), W_OK) != 0) error = {errno, std::generic_category()};
  if (error) throw InputError("cannot write {}: {}", path.string(), error.message());
}

void save_tuned_schedule(const std::filesystem::path& path, const TunedSchedule& tuned) {
  const FolderLock lock(path);
  std::error_code ignored;
  Document document = exists(path, ignored) ? Document(path) : Document();
  const auto old = std::ranges::find_if(document.table, [&](const TunedSchedule& other) {
    return other.device == tuned.device &&
           other.is_for(tuned.processor, *tuned.instance.family, tuned.instance.dtype, tuned.sizes);
  });
  if (old == document.table.end() && document.table.size() == kMostEntries)
    throw InputError("{} is full: a table has at most {} entries", path.string(), kMostEntries);
  document.json["entries"][old - document.table.begin()].update(encode_entry(tuned));
  write_file(path, document.json.dump(2) + "\n");
}

}  // namespace assay
