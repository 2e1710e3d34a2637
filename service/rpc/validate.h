// The checks that need nothing but the request.

#ifndef SERVICE_RPC_VALIDATE_H_
#define SERVICE_RPC_VALIDATE_H_

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "google/protobuf/message.h"
#include "grokd/v1/grok_service.pb.h"
#include "grokd/v1/job_service.pb.h"

namespace grokd::rpc {

// Refuses what is wrong in any request: a field or enum value that this version
// does not know and so would ignore, and a negative number or duration.
absl::Status CheckFields(const google::protobuf::Message& request);

// Refuses a name that is too long or not printable. It may be empty.
absl::Status CheckName(absl::string_view field, absl::string_view name);

// Refuses a `cwd` that is neither empty nor an absolute path.
absl::Status CheckDirectory(const std::string& cwd);

// Refuses a timeout that is set to zero.
absl::Status CheckTimeout(absl::string_view field, bool is_set,
                          const google::protobuf::Duration& timeout);

// Refuses a shell command that no job could run.
absl::Status CheckCommand(absl::string_view field, absl::string_view command);

// Checks a job's `network`, `limits`, `env` and `secrets`.
absl::Status CheckJobTerms(const v1::StartJobRequest& request);

// Checks a turn's request, and replaces its `messages` with a `prompt`.
absl::Status NormalizeRunRequest(v1::RunRequest& request);

absl::Status NormalizeApproveRequest(v1::ApproveRequest& request);

}  // namespace grokd::rpc

#endif  // SERVICE_RPC_VALIDATE_H_
