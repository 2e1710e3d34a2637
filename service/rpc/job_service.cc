#include "service/rpc/job_service.h"

#include <functional>
#include <string>
#include <utility>

#include "absl/functional/bind_front.h"
#include "absl/strings/str_cat.h"
#include "service/base/times.h"
#include "service/jobs/queries.h"
#include "service/rpc/handlers.h"

namespace grokd::rpc {
namespace {

using jobs::Jobs;

constexpr absl::Duration kMaxYield = absl::Seconds(60);
constexpr absl::Duration kDefaultWait = absl::Minutes(1);
constexpr absl::Duration kMaxWait = absl::Hours(1);

absl::Status CheckAtMost(absl::string_view field,
                         const google::protobuf::Duration& duration,
                         absl::Duration limit) {
  if (FromProto(duration) <= limit) return absl::OkStatus();
  return InvalidField(
      field, absl::StrCat("is over the limit of ", absl::ToInt64Seconds(limit),
                          " seconds; call WaitJob to wait for longer"));
}

absl::Status CheckStartJob(const v1::StartJobRequest& request) {
  RETURN_IF_ERROR(CheckCommand("command", request.command()));
  if (request.cwd().empty() && request.session_id().empty()) {
    return InvalidField("cwd", "or session_id is required");
  }
  RETURN_IF_ERROR(CheckDirectory(request.cwd()));
  RETURN_IF_ERROR(CheckJobTerms(request));
  RETURN_IF_ERROR(CheckName("request_id", request.request_id()));
  RETURN_IF_ERROR(CheckAtMost("yield_after", request.yield_after(), kMaxYield));
  return CheckTimeout("timeout", request.has_timeout(), request.timeout());
}

Reply<v1::JobResponse> Respond(Jobs::Reply reply) {
  v1::JobResponse response;
  CO_ASSIGN_OR_RETURN(*response.mutable_job(), co_await reply);
  co_return response;
}

Reply<v1::JobResponse> StartJob(Jobs& jobs, Call& call,
                                v1::StartJobRequest request) {
  CO_RETURN_IF_ERROR(CheckStartJob(request));
  co_return co_await Respond(
      jobs.Start(std::move(request), call.requester(), call.cancelled()));
}

Reply<v1::JobResponse> GetJob(Jobs& jobs, Call& call, v1::JobRequest request) {
  return Respond(jobs.Get(request.job_id(), call.requester()));
}

Reply<v1::JobResponse> WaitJob(Jobs& jobs, Call& call,
                               v1::WaitJobRequest request) {
  CO_RETURN_IF_ERROR(CheckAtMost("timeout", request.timeout(), kMaxWait));
  const Deadline deadline = jobs.loop().After(
      request.has_timeout() ? FromProto(request.timeout()) : kDefaultWait);
  co_return co_await Respond(jobs.Wait(request.job_id(), deadline,
                                       call.requester(), call.cancelled()));
}

Reply<v1::JobResponse> ReleaseJob(Jobs& jobs, Call& call,
                                  v1::JobRequest request) {
  return Respond(jobs.Release(request.job_id(), call.requester()));
}

Reply<v1::JobResponse> CancelJob(Jobs& jobs, Call& call,
                                 v1::JobRequest request) {
  return Respond(jobs.Cancel(request.job_id(), call.requester()));
}

Reply<v1::DeleteJobResponse> DeleteJob(Jobs& jobs, Call& /*call*/,
                                       v1::JobRequest request) {
  CO_RETURN_IF_ERROR(co_await jobs.Delete(request.job_id()));
  co_return v1::DeleteJobResponse();
}

Task<absl::Status> ReadJobOutput(Loop& loop, Jobs& jobs, Call& call,
                                 v1::ReadJobOutputRequest request) {
  CO_RETURN_IF_ERROR(CheckFields(request));
  if (request.has_tail_lines() &&
      (request.stdout_offset() > 0 || request.stderr_offset() > 0)) {
    co_return InvalidField("tail_lines", "cannot go with an offset");
  }
  const jobs::SendOutput send = [&](const v1::ReadJobOutputResponse& piece) {
    return call.Write(Encode(piece));
  };
  co_return co_await jobs::StreamOutput(
      loop, jobs, std::move(request), call.requester(), call.cancelled(), send);
}

}  // namespace

void AddJobService(Methods& methods, Jobs& jobs, Loop& loop,
                   store::Store& store) {
  using enum Permission;
  const auto add = [&](const char* name, Method method) {
    methods[std::string("/grokd.v1.JobService/") + name] =
        ForAgentsToo(std::move(method));
  };
  add("StartJob", Command(kWrite, jobs, StartJob));
  add("GetJob", AtOwner(Command(kRead, jobs, GetJob)));
  add("WaitJob", AtOwner(Command(kRead, jobs, WaitJob)));
  add("ReleaseJob", Command(kWrite, jobs, ReleaseJob));
  add("CancelJob", Command(kWrite, jobs, CancelJob));
  add("ListJobs",
      Query<v1::ListJobsRequest>(
          store, absl::bind_front(jobs::ListJobs, std::cref(jobs))));
  add("ReadJobOutput",
      AtOwner(ServerStreaming<v1::ReadJobOutputRequest>(
          kRead,
          absl::bind_front(ReadJobOutput, std::ref(loop), std::ref(jobs)))));
  // Not for agents, who could otherwise hide what they have run.
  methods["/grokd.v1.JobService/DeleteJob"] = Command(kWrite, jobs, DeleteJob);
}

}  // namespace grokd::rpc
