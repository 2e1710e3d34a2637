// Jobs in the words that people and agents read.

#ifndef CLIENTS_CLI_OUTPUT_JOB_TEXT_H_
#define CLIENTS_CLI_OUTPUT_JOB_TEXT_H_

#include <string>
#include <vector>

#include "clients/cli/output/output.h"
#include "clients/cli/output/table.h"
#include "grokd/v1/job.pb.h"

namespace grokd::cli {

inline bool IsRunning(const v1::Job& job) {
  return job.state() == v1::JOB_STATE_RUNNING;
}

// The id, which is short on a terminal.
std::string ShownId(const Output& out, const v1::Job& job);

// "job 3fa2c1d0 started: make", or "job 3fa2c1d0 failed with exit code 2 after
// 4.1s", in the state's colour.
Cell DescribeJobEvent(const Output& out, const v1::Job& job);

// A job as a row of a table, and that table's headings.
Row JobRow(const Output& out, const v1::Job& job);
std::vector<std::string> JobHeadings();

// The end of each stream that has anything, under a heading.
void PrintTails(Output& out, const v1::Job& job);

// `text`, which has the ends of both streams, under one heading.
void PrintBothTails(Output& out, const v1::Job& job, const std::string& text);

// One line: how the job ended, or that it goes on and whether it will wake its
// session.
void PrintOutcome(Output& out, const v1::Job& job);

}  // namespace grokd::cli

#endif  // CLIENTS_CLI_OUTPUT_JOB_TEXT_H_
