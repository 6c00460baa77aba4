#include "reports/history/database.h"

#include <sqlite3.h>

#include <cstring>

#include "core/base/error.h"

namespace assay {
namespace {

int bind_value(sqlite3_stmt* statement, int place, const Database::Value& value) {
  if (const auto* integer = std::get_if<int64_t>(&value))
    return sqlite3_bind_int64(statement, place, *integer);
  if (const auto* text = std::get_if<std::string_view>(&value)) {
    return sqlite3_bind_text64(statement, place, text->empty() ? "" : text->data(), text->size(),
                               SQLITE_STATIC, SQLITE_UTF8);
  }
  const auto& number = std::get<std::optional<double>>(value);
  return number ? sqlite3_bind_double(statement, place, *number)
                : sqlite3_bind_null(statement, place);
}

}  // namespace

int64_t Database::Row::integer(int column) const {
  return sqlite3_column_int64(statement_, column);
}

std::optional<double> Database::Row::number(int column) const {
  if (sqlite3_column_type(statement_, column) == SQLITE_NULL) return std::nullopt;
  return sqlite3_column_double(statement_, column);
}

std::string Database::Row::text(int column) const {
  const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
  return bytes ? std::string(bytes, sqlite3_column_bytes(statement_, column)) : "";
}

void Database::Closer::operator()(sqlite3* connection) const { sqlite3_close(connection); }

void Database::Closer::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

// The journal stays SQLite's default. A write-ahead log fails on network file systems, and would
// leave results outside the one file when a run is killed.
Database::Database(const std::filesystem::path& file, bool may_write) : file_(file) {
  std::error_code ignored;
  if (is_other(status(file, ignored)))
    throw InputError("{}: a history must be a regular file", file.string());
  if (may_write && file.has_parent_path()) create_directories(file.parent_path(), ignored);
  // An absolute path is never taken for a URI, or for ":memory:".
  open(absolute(file, ignored),
       may_write ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY);
  if (!may_write && needs_recovery()) move_to_copy();
}

void Database::open(const std::filesystem::path& path, int flags) {
  constexpr int kPatienceMilliseconds = 120'000;
  statements_.clear();
  sqlite3* connection = nullptr;
  const int result = sqlite3_open_v2(path.c_str(), &connection, flags, nullptr);
  connection_.reset(connection);
  check(result);
  sqlite3_busy_timeout(connection, kPatienceMilliseconds);
  run_script("PRAGMA foreign_keys = ON");
}

// A writer that was killed leaves a journal, which SQLite must roll back before it reads anything.
bool Database::needs_recovery() {
  sqlite3_exec(connection_.get(), "PRAGMA schema_version", nullptr, nullptr, nullptr);
  return sqlite3_extended_errcode(connection_.get()) == SQLITE_READONLY_ROLLBACK;
}

void Database::move_to_copy() {
  const std::string own = sqlite3_db_filename(connection_.get(), "main");
  const std::string copy = copy_.emplace() / "history.db";
  for (const char* suffix : {"", "-journal"}) {
    std::error_code error;
    if (std::filesystem::copy_file(own + suffix, copy + suffix, error))
      permissions(copy + suffix, std::filesystem::perms::owner_all, error);
    if (error)
      throw InputError("{}{}: could not copy it: {}", file_.string(), suffix, error.message());
  }
  open(copy, SQLITE_OPEN_READWRITE);
}

void Database::move_to_memory() { open(":memory:", SQLITE_OPEN_READWRITE); }

void Database::check(int result) const {
  if (result == SQLITE_OK || result == SQLITE_DONE) return;
  const int cause = sqlite3_system_errno(connection_.get());
  const bool has_cause = cause != 0 && (result == SQLITE_IOERR || result == SQLITE_CANTOPEN);
  throw InputError("{}: {}{}{}", file_.string(), sqlite3_errmsg(connection_.get()),
                   has_cause ? ": " : "", has_cause ? std::strerror(cause) : "");
}

void Database::run_script(const std::string& sql) {
  check(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::query(const std::string& sql, std::initializer_list<Value> values,
                     const std::function<void(const Row&)>& visit) {
  auto& prepared = statements_[sql];
  if (!prepared) {
    sqlite3_stmt* fresh = nullptr;
    check(sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &fresh, nullptr));
    prepared.reset(fresh);
  }
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(prepared.get(),
                                                                        sqlite3_reset);
  for (int place = 1; const Value& value : values)
    check(bind_value(statement.get(), place++, value));
  int result = sqlite3_step(statement.get());
  for (; result == SQLITE_ROW; result = sqlite3_step(statement.get())) {
    if (visit) visit(Row(statement.get()));
  }
  check(result);
}

std::optional<int64_t> Database::integer(const std::string& sql,
                                         std::initializer_list<Value> values) {
  std::optional<int64_t> found;
  query(sql, values, [&](const Row& row) { found = row.integer(0); });
  return found;
}

void Database::transact(const std::string& begin, const std::function<void()>& work) {
  if (sqlite3_get_autocommit(connection_.get()) == 0) {
    work();
    return;
  }
  run_script(begin);
  try {
    work();
    run_script("COMMIT");
  } catch (...) {
    // It fails if SQLite has rolled back already, as it does on a full disk.
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

}  // namespace assay
