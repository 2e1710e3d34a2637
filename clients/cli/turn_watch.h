// Waiting for a turn, and saying meanwhile what its caller must not miss.

#ifndef CLIENTS_CLI_TURN_WATCH_H_
#define CLIENTS_CLI_TURN_WATCH_H_

#include <stop_token>

#include "absl/status/statusor.h"
#include "clients/cli/context.h"
#include "clients/cli/output/transcript.h"

namespace grokd::cli {

// Gives what Wait does for `request`, which must name its turn. Until then it
// shows the transcript if `is_live`. Either way it puts approvals to
// `view.ask`, and reports on standard error the work that was ended or dropped.
absl::StatusOr<v1::Turn> WatchTurn(Context& context, const Client& client,
                                   const v1::WaitRequest& request, bool is_live,
                                   Transcript::Options view = {},
                                   const std::stop_token& stop = {});

}  // namespace grokd::cli

#endif  // CLIENTS_CLI_TURN_WATCH_H_
