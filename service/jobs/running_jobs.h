#ifndef SERVICE_JOBS_RUNNING_JOBS_H_
#define SERVICE_JOBS_RUNNING_JOBS_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "grokd/v1/job.pb.h"
#include "service/async/signal.h"
#include "service/async/task.h"
#include "service/jobs/records.h"
#include "service/process/supervisor.h"
#include "service/turns/runtime.h"

namespace grokd::jobs {

// What jobs need to know of the machine.
struct Machine {
  Path Folder(const std::string& job_id) const { return folders / job_id; }

  Path folders;  // Holds a folder for each job.
  Path home;     // What "~" stands for in a command.
  // The variables that an agent's shell gets. Blocks.
  std::function<absl::StatusOr<process::Environment>()> shell_environment;
};

// The processes of the jobs that this host is running. Use it from the loop: a
// transaction reaches it through OnCommit.
class RunningJobs {
 public:
  // Stores a job's end, on the store's thread. It is called again until its
  // transaction commits. `notices` are about the job's sandbox.
  using Record = std::function<absl::Status(
      store::Transaction&, v1::Job, const std::vector<v1::Event>& notices)>;

  RunningJobs(const turns::Runtime& runtime, Machine machine)
      : runtime_(runtime), machine_(std::move(machine)) {}

  // Runs a job whose start is on disk. `spec` has its terms, and as `cwd` the
  // directory that confines it: its session's, or else its own. `secrets` are
  // those of its request. An infinite `timeout` is none.
  void Launch(v1::Job job, terms::TurnSpec spec, process::Environment secrets,
              absl::Duration timeout, Record record);

  // Follows a job that an earlier service launched. One whose folder is missing
  // is found to be lost.
  absl::Status Adopt(v1::Job job, Record record);

  // Whether the job's end has yet to be stored.
  bool Has(const std::string& job_id) const { return jobs_.contains(job_id); }

  // These do nothing unless Has. Release makes the calls of AwaitEnd return.
  void Cancel(const std::string& job_id);
  void Release(const std::string& job_id);

  // Cancels a job that nobody has cancelled yet, and has its record say why.
  void End(const std::string& job_id, EndReason reason);

  // The ids of the jobs that were IsWatched when they were launched or adopted.
  std::vector<std::string> ListWatched() const;
  // Notified when a job is launched or adopted.
  Signal& added() { return added_; }

  // Returns when the job has ended or is released, or at `deadline`. It fails
  // if the end cannot be stored, and after Close.
  Task<absl::Status> AwaitEnd(const std::string& job_id, Deadline deadline,
                              Flag& cancelled);

  // Returns when the job's keeper has recorded its pid, or soon if it does not.
  Task<> AwaitPid(const std::string& job_id);

  // Lets go of the jobs, which go on.
  void Close() { closed_.Set(); }
  Flag& closed() { return closed_; }

  const Machine& machine() const { return machine_; }

 private:
  struct Running {
    v1::Job job;
    Record record;
    std::shared_ptr<process::Detached> tree;  // Null until it is launched.
    bool is_watched = false;
    bool is_cancelled = false;
    std::optional<EndReason> end_reason;
    int releases = 0;
    absl::Status store_error;  // Why its end cannot be recorded, if so.
    Signal changed;
    std::vector<v1::Event> notices;
  };
  using Shared = std::shared_ptr<Running>;

  Shared Add(v1::Job job, Record record);
  Task<> Start(Shared running, terms::TurnSpec spec,
               process::Environment secrets, absl::Duration timeout);
  Task<> Resume(Shared running);
  Task<> SaveReasonAndCancel(std::string job_id, EndReason reason);
  Task<> Follow(Shared running);
  Task<> RecordEnd(Shared running);

  const turns::Runtime& runtime_;
  const Machine machine_;
  std::map<std::string, Shared> jobs_;
  Signal added_;
  Flag closed_;
};

}  // namespace grokd::jobs

#endif  // SERVICE_JOBS_RUNNING_JOBS_H_
