#include "reports/history/schema.h"

#include "core/base/error.h"

namespace assay {
namespace {

/// "assy"
constexpr int64_t kApplicationId = 0x61737379;
constexpr int64_t kSchemaVersion = 1;

// docs/history.md describes these.
constexpr const char* kTables = R"(
CREATE TABLE runs (
  number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, revision INTEGER NOT NULL,
  command TEXT NOT NULL, machine TEXT NOT NULL, commit_id TEXT NOT NULL, commit_time REAL,
  started REAL NOT NULL, seed TEXT NOT NULL, shard INTEGER NOT NULL, shards INTEGER NOT NULL,
  finished INTEGER NOT NULL, details TEXT NOT NULL);
CREATE TABLE backends (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, name TEXT NOT NULL,
  device TEXT NOT NULL, driver TEXT NOT NULL, UNIQUE (run, name));
CREATE TABLE kernels (
  number INTEGER PRIMARY KEY, target TEXT NOT NULL, fingerprint TEXT NOT NULL,
  family TEXT NOT NULL, UNIQUE (target, fingerprint, family));
CREATE TABLE checks (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  kernel INTEGER NOT NULL REFERENCES kernels, backend TEXT NOT NULL, passed INTEGER NOT NULL,
  failed INTEGER NOT NULL, undecided INTEGER NOT NULL, empty INTEGER NOT NULL,
  budget_used REAL NOT NULL, PRIMARY KEY (run, kernel, backend)) WITHOUT ROWID;
CREATE INDEX checks_by_kernel ON checks (kernel);
CREATE TABLE findings (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, id TEXT NOT NULL, target TEXT NOT NULL,
  backend TEXT NOT NULL, status TEXT NOT NULL, occurrences INTEGER NOT NULL, record TEXT NOT NULL);
CREATE INDEX findings_by_run ON findings (run);
CREATE TABLE series (
  number INTEGER PRIMARY KEY, machine TEXT NOT NULL, device TEXT NOT NULL, name TEXT NOT NULL,
  UNIQUE (machine, device, name));
CREATE TABLE timings (
  run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
  series INTEGER NOT NULL REFERENCES series, time_ns REAL, code TEXT NOT NULL, ceiling_share REAL,
  details TEXT NOT NULL, PRIMARY KEY (run, series)) WITHOUT ROWID;
)";

}  // namespace

bool is_blank(Database& database) {
  return database.integer("SELECT count(*) FROM sqlite_master") == 0 &&
         database.integer("PRAGMA user_version") == 0;
}

void prepare_schema(Database& database) {
  if (is_blank(database)) {
    database.write([&] {
      // Another process may have come first.
      if (!is_blank(database)) return;
      database.run_script(fmt::format("{} PRAGMA application_id = {}; PRAGMA user_version = {};",
                                      kTables, kApplicationId, kSchemaVersion));
    });
  }
  if (database.integer("PRAGMA application_id") != kApplicationId)
    throw InputError("{}: it is a database, but not a history of assay's",
                     database.file().string());
  if (const int64_t version = *database.integer("PRAGMA user_version"); version != kSchemaVersion) {
    throw InputError("{}: it has schema version {}, and this assay reads up to version {}",
                     database.file().string(), version, kSchemaVersion);
  }
}

}  // namespace assay
