// Tool calls as a transcript shows them.

#ifndef CLIENTS_CLI_OUTPUT_TOOL_TEXT_H_
#define CLIENTS_CLI_OUTPUT_TOOL_TEXT_H_

#include <string>
#include <vector>

#include "clients/cli/output/table.h"
#include "grokd/v1/event.pb.h"

namespace grokd::cli {

// The argument that says most about a call: its command, file or pattern.
std::string SubjectOf(const v1::ToolStarted& call);

// What is worth showing of a call's end: a few lines of output or of its edits,
// a search's query and sources, and how it failed. Often nothing.
std::vector<Cell> DescribeEnd(const v1::ToolFinished& end);

// How a command that ran in the background ended.
Cell DescribeEnd(const v1::CommandFinished& end);

std::vector<Cell> DescribePlan(const v1::Plan& plan);

}  // namespace grokd::cli

#endif  // CLIENTS_CLI_OUTPUT_TOOL_TEXT_H_
