#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <variant>

#include "core/base/util/files.h"

struct sqlite3;
struct sqlite3_stmt;

namespace assay {

/// A SQLite file. Values reach it only as bound parameters. Everything throws InputError, naming
/// the file and the cause. For one thread at a time.
class Database {
 public:
  using Value = std::variant<int64_t, std::optional<double>, std::string_view>;

  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

    int64_t integer(int column) const;
    std::optional<double> number(int column) const;
    std::string text(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  /// A file that may be written is made if it is missing.
  Database(const std::filesystem::path& file, bool may_write);

  const std::filesystem::path& file() const { return file_; }

  /// Leaves the file as it is, and goes on with an empty database that no file holds.
  void move_to_memory();

  /// Any number of statements.
  void run_script(const std::string& sql);
  /// `visit` may make other queries, but not this one.
  void query(const std::string& sql, std::initializer_list<Value> values = {},
             const std::function<void(const Row&)>& visit = {});
  /// The first column of the last row, if there is one.
  std::optional<int64_t> integer(const std::string& sql, std::initializer_list<Value> values = {});

  /// All of the work takes effect, or none. It waits its turn behind other writers.
  void write(const std::function<void()>& work) { transact("BEGIN IMMEDIATE", work); }
  /// The work sees no writer's changes.
  void read(const std::function<void()>& work) { transact("BEGIN", work); }

 private:
  struct Closer {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  void open(const std::filesystem::path& path, int flags);
  bool needs_recovery();
  void move_to_copy();
  void check(int result) const;
  void transact(const std::string& begin, const std::function<void()>& work);

  std::filesystem::path file_;
  std::optional<TemporaryFolder> copy_;
  std::unique_ptr<sqlite3, Closer> connection_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, Closer>> statements_;
};

}  // namespace assay
