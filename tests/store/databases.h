#ifndef TESTS_STORE_DATABASES_H_
#define TESTS_STORE_DATABASES_H_

#include <atomic>
#include <memory>
#include <string>

#include "gtest/gtest.h"
#include "service/store/sql/lease.h"
#include "tests/support/test_store.h"

namespace grokd::store {

// Empties the database of a private server, which the first call starts.
PostgresUrl FreshPostgres();

// A store that is one host's of a cluster.
struct TestHost : TestStore {
  TestHost() = default;
  TestHost(const PostgresUrl& url, const std::string& name) { Join(url, name); }
  ~TestHost() { Leave(); }

  // `name` is also what identifies its directory.
  void Join(const PostgresUrl& url, const std::string& name,
            absl::Duration duration = absl::Minutes(1));
  void Leave();

  std::atomic<bool> has_lost_lease = false;
  std::unique_ptr<Lease> lease;
};

enum class Kind { kSqlite, kPostgres };

// The fixture of the tests that every database must pass.
class OnEachDatabase : public testing::TestWithParam<Kind>, protected TestHost {
 protected:
  OnEachDatabase();
  void Reopen();

 private:
  PostgresUrl url_;
};

inline std::string NameOf(const testing::TestParamInfo<Kind>& info) {
  return info.param == Kind::kSqlite ? "Sqlite" : "Postgres";
}

#define ON_BOTH_DATABASES(suite) \
  INSTANTIATE_TEST_SUITE_P(      \
      , suite, testing::Values(Kind::kSqlite, Kind::kPostgres), NameOf)

}  // namespace grokd::store

#endif  // TESTS_STORE_DATABASES_H_
