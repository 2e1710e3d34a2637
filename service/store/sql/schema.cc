#include "service/store/sql/schema.h"

namespace grokd::store {
namespace {

// A released script never changes: add another. A `record` is an encoded
// message of the API, and the columns beside it are what queries need of it.
// `host` is the row's owner, and empty in SQLite. migration.cc knows the few
// words that PostgreSQL spells otherwise.
constexpr absl::string_view kMigrations[] = {R"sql(
CREATE TABLE sessions (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  name TEXT NOT NULL UNIQUE,
  host TEXT NOT NULL,
  state INTEGER NOT NULL,
  cwd TEXT NOT NULL,
  record BLOB NOT NULL);
CREATE INDEX sessions_by_state ON sessions (state, id);
CREATE INDEX sessions_by_cwd ON sessions (substr(cwd, 1, 1000), id);

CREATE TABLE labels (
  key TEXT NOT NULL,
  value TEXT NOT NULL,
  session INTEGER NOT NULL,
  PRIMARY KEY (key, value, session)) WITHOUT ROWID;

-- The access, approval setting and limits of each session's newest turn.
CREATE TABLE terms (session INTEGER PRIMARY KEY, record BLOB NOT NULL);

-- Deleted sessions whose files have yet to be removed.
CREATE TABLE discarded (
  id INTEGER PRIMARY KEY,
  host TEXT NOT NULL,
  record BLOB NOT NULL);

CREATE TABLE turns (
  session INTEGER NOT NULL,
  number INTEGER NOT NULL,
  request_id TEXT,
  fingerprint BLOB,
  cursor INTEGER NOT NULL,
  end_time INTEGER,
  failed INTEGER NOT NULL,
  tokens INTEGER NOT NULL,
  record BLOB NOT NULL,
  PRIMARY KEY (session, number));
CREATE UNIQUE INDEX turns_by_request ON turns (request_id)
  WHERE request_id IS NOT NULL;
CREATE INDEX turns_by_end ON turns (end_time, failed, tokens)
  WHERE end_time IS NOT NULL;

CREATE TABLE queued (
  session INTEGER NOT NULL,
  number INTEGER NOT NULL,
  host TEXT NOT NULL,
  caller TEXT NOT NULL,
  request BLOB NOT NULL,
  PRIMARY KEY (session, number));

-- Sessions that have a queued turn and no running one, in order of arrival.
CREATE TABLE ready (
  ticket INTEGER PRIMARY KEY,
  session INTEGER NOT NULL UNIQUE,
  host TEXT NOT NULL,
  caller TEXT NOT NULL);
CREATE INDEX ready_by_caller ON ready (caller, ticket);

-- The order in which callers last had a turn start.
CREATE TABLE served (ticket INTEGER PRIMARY KEY, caller TEXT NOT NULL UNIQUE);

CREATE TABLE running (
  session INTEGER PRIMARY KEY,
  number INTEGER NOT NULL,
  host TEXT NOT NULL,
  caller TEXT NOT NULL);

-- Unless `host` is NULL, the log may go on in that host's journal, from the row
-- numbered `sequel`.
CREATE TABLE batches (
  log INTEGER NOT NULL,
  last INTEGER NOT NULL,
  first INTEGER NOT NULL,
  time INTEGER NOT NULL,
  host TEXT,
  sequel INTEGER NOT NULL,
  records BLOB NOT NULL,
  lines BLOB NOT NULL,
  PRIMARY KEY (log, last));

CREATE TABLE journal (
  number INTEGER PRIMARY KEY,
  host TEXT NOT NULL,
  entries BLOB NOT NULL);

CREATE TABLE expired (log INTEGER PRIMARY KEY, through INTEGER NOT NULL);

CREATE TABLE jobs (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  name TEXT NOT NULL UNIQUE,
  host TEXT NOT NULL,
  session INTEGER NOT NULL,
  state INTEGER NOT NULL,
  wake INTEGER NOT NULL,
  request_id TEXT UNIQUE,
  fingerprint BLOB NOT NULL,
  end_time INTEGER,
  record BLOB NOT NULL,
  terms BLOB NOT NULL);
CREATE INDEX jobs_by_session ON jobs (session, id);
CREATE INDEX jobs_by_state ON jobs (state, id);
CREATE INDEX jobs_by_end ON jobs (end_time) WHERE end_time IS NOT NULL;
CREATE INDEX jobs_that_wake ON jobs (session, id) WHERE wake != 0;

CREATE TABLE discarded_jobs (name TEXT PRIMARY KEY, host TEXT NOT NULL);

-- `due` is the next slot, and `runs` the number of the newest run.
CREATE TABLE schedules (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  name TEXT NOT NULL UNIQUE,
  host TEXT NOT NULL,
  kind INTEGER NOT NULL,
  agent TEXT NOT NULL,
  state INTEGER NOT NULL,
  cwd TEXT NOT NULL,
  due INTEGER,
  runs INTEGER NOT NULL,
  record BLOB NOT NULL);
CREATE INDEX schedules_by_due ON schedules (due) WHERE due IS NOT NULL;
CREATE INDEX schedules_by_cwd ON schedules (substr(cwd, 1, 1000), id);
CREATE INDEX schedules_by_state ON schedules (state, id);
CREATE INDEX schedules_by_kind ON schedules (kind, id);
CREATE INDEX schedules_by_agent ON schedules (agent, id);

CREATE TABLE schedule_runs (
  schedule INTEGER NOT NULL,
  number INTEGER NOT NULL,
  slot INTEGER,
  session INTEGER NOT NULL,
  turn INTEGER NOT NULL,
  cwd TEXT NOT NULL,
  end_time INTEGER,
  record BLOB NOT NULL,
  PRIMARY KEY (schedule, number));
CREATE INDEX runs_by_slot ON schedule_runs (schedule, slot);
CREATE INDEX runs_by_turn ON schedule_runs (session, turn);
CREATE INDEX runs_by_end ON schedule_runs (end_time, schedule, number);

-- `due` is when the time budget ends, and `end_time` when it paused or finished.
CREATE TABLE goals (
  session INTEGER PRIMARY KEY,
  name TEXT NOT NULL UNIQUE,
  host TEXT NOT NULL,
  cwd TEXT NOT NULL,
  due INTEGER,
  end_time INTEGER,
  record BLOB NOT NULL,
  options BLOB NOT NULL);
CREATE INDEX goals_by_due ON goals (due) WHERE due IS NOT NULL;
CREATE INDEX goals_by_end ON goals (end_time);

CREATE TABLE webhooks (
  name TEXT PRIMARY KEY,
  cursor INTEGER NOT NULL,
  holder TEXT NOT NULL,
  held_until INTEGER NOT NULL);

CREATE TABLE webhook_retries (
  name TEXT NOT NULL,
  sequence INTEGER NOT NULL,
  refusals INTEGER NOT NULL,
  due INTEGER NOT NULL,
  PRIMARY KEY (name, sequence));
CREATE INDEX webhook_retries_by_due ON webhook_retries (name, due);
)sql",
                                             R"sql(
-- `record` is now a TurnSpec of what sticks to the session. `set_by` is the
-- caller who last set it. A `disposable` session goes when its turns expire.
ALTER TABLE terms ADD COLUMN set_by TEXT NOT NULL DEFAULT '';
ALTER TABLE terms ADD COLUMN disposable INTEGER NOT NULL DEFAULT 0;

-- A session in which only a schedule has run turns has that schedule's terms.
UPDATE terms SET set_by = coalesce((
    SELECT 'schedule:' || name FROM schedules JOIN schedule_runs ON schedule = id
    WHERE schedule_runs.session = terms.session ORDER BY turn LIMIT 1), '')
  WHERE NOT EXISTS (
    SELECT 1 FROM turns WHERE turns.session = terms.session AND NOT EXISTS (
      SELECT 1 FROM schedule_runs
      WHERE schedule_runs.session = turns.session AND turn = turns.number));

ALTER TABLE batches RENAME COLUMN sequel TO journal_number;

-- What the next service needs to take a turn up: its TurnSpec, and how many of
-- its requests for approval are in the feed.
ALTER TABLE running ADD COLUMN spec BLOB;
ALTER TABLE running ADD COLUMN announced INTEGER NOT NULL DEFAULT 0;

-- The health check replaces its one row, to see whether the store can be written.
CREATE TABLE probe (time INTEGER NOT NULL);

-- Format 1 did not record who made a session, and a caller can set any label.
-- So a session is disposable only if it has no goal, no job and no turn but its
-- first, and the service is known to have made it for that turn.
UPDATE terms SET disposable = 1
  WHERE session IN (
      -- A planner or verifier: the turn's caller is the goal in its label. "r)"
      -- is the tag and length of that field.
      SELECT turns.session FROM labels
        JOIN turns ON turns.session = labels.session AND number = 1
      WHERE key = 'goal'
        AND instr(record, CAST('r)goal:' || value AS BLOB)) > 0
    UNION ALL
      -- A run's own session: it has a random name that the schedule does not
      -- mention. It is no fork, since the tag of create_time ("r") directly
      -- follows grok_thread_id ("b$" and 36 bytes), with no forked_from between.
      SELECT sessions.id FROM schedule_runs
        JOIN schedules ON schedules.id = schedule
        JOIN sessions ON sessions.id = schedule_runs.session
        JOIN labels ON key = 'schedule' AND value = schedules.name
          AND labels.session = sessions.id
      WHERE turn = 1
        AND sessions.name LIKE '________-____-4___-____-____________'
        AND instr(schedules.record, CAST(sessions.name AS BLOB)) = 0
        AND substr(sessions.record,
                   instr(sessions.record, CAST('b$' AS BLOB)) + 38, 1)
          = CAST('r' AS BLOB))
    AND NOT EXISTS (
      SELECT 1 FROM turns WHERE turns.session = terms.session AND number > 1)
    AND NOT EXISTS (SELECT 1 FROM goals WHERE goals.session = terms.session)
    AND NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.session = terms.session);

-- Format 1 had the host's network, and full access unless another was named.
-- These bytes encode `network {mode: HOST}` (8A02020801), `access: FULL` (6801)
-- and a task's `options` (3A07). They go first, so that what was named wins.
INSERT INTO terms (session, record)
  SELECT id, CAST('' AS BLOB) FROM sessions
  WHERE id NOT IN (SELECT session FROM terms);
UPDATE terms SET record = CAST(x'8A02020801' || record AS BLOB);
UPDATE queued SET request = CAST(x'68018A02020801' || request AS BLOB);
UPDATE schedules SET record = CAST(x'3A0768018A02020801' || record AS BLOB)
  WHERE kind = 1;
)sql"};

constexpr absl::string_view kClusterMigrations[] = {R"sql(
-- `backend` is the server's process that last renewed the lease.
CREATE TABLE hosts (
  name BYTEA PRIMARY KEY,
  directory BYTEA UNIQUE,
  epoch BIGINT,
  backend INTEGER,
  renewed TIMESTAMPTZ,
  expires TIMESTAMPTZ,
  address BYTEA,
  certificate BYTEA,
  secret BYTEA,
  token_digest BYTEA);

-- What each write checks and counts. It is apart from `hosts` so that a long
-- transaction does not hold up the lease, and outlasts a host that is moved.
CREATE TABLE fences (
  name BYTEA PRIMARY KEY,
  epoch BIGINT NOT NULL,
  commits BIGINT NOT NULL);

-- Each host numbers its own rows.
ALTER TABLE journal
  DROP CONSTRAINT journal_pkey, ADD PRIMARY KEY (host, number);

CREATE INDEX ON sessions (host);
CREATE INDEX ON queued (host);
CREATE INDEX ON running (host, caller);
CREATE INDEX ON ready (host, caller, ticket);
CREATE INDEX ON jobs (host, state);
CREATE INDEX ON schedules (host, due) WHERE due IS NOT NULL;

-- They are compressed already.
ALTER TABLE batches
  ALTER records SET STORAGE EXTERNAL, ALTER lines SET STORAGE EXTERNAL;
ALTER TABLE journal ALTER entries SET STORAGE EXTERNAL;
)sql"};

}  // namespace

absl::Span<const absl::string_view> Migrations() { return kMigrations; }

absl::Span<const absl::string_view> ClusterMigrations() {
  return kClusterMigrations;
}

}  // namespace grokd::store
