// Turns in the words that people read.

#ifndef CLIENTS_CLI_OUTPUT_TURN_TEXT_H_
#define CLIENTS_CLI_OUTPUT_TURN_TEXT_H_

#include <string>

#include "clients/cli/output/output.h"
#include "clients/cli/output/table.h"
#include "grokd/v1/event.pb.h"
#include "grokd/v1/session.pb.h"

namespace grokd::cli {

// The state's name, in its colour.
Cell StateCell(v1::TurnState state);

// "1.2k tokens in, 40 out, $0.0123". Empty if nothing was spent.
std::string DescribeUsage(const v1::Usage& usage);

// How long the turn ran, or has run. Empty if it has not started.
std::string DescribeElapsed(const v1::Turn& turn);

// Whether the turn succeeded, but its jobs have yet to wake the session.
bool AwaitsJobs(const v1::Turn& turn);

// Whether the notice says that a command was ended, or a wake-up dropped.
bool TellsOfLostWork(const v1::Notice& notice);

// One line: the state, time, usage and session.
void PrintSummary(Output& out, const v1::Turn& turn);

}  // namespace grokd::cli

#endif  // CLIENTS_CLI_OUTPUT_TURN_TEXT_H_
