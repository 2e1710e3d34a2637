#ifndef CLIENTS_CLI_APPROVAL_PROMPT_H_
#define CLIENTS_CLI_APPROVAL_PROMPT_H_

#include <cstdio>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "grokd/v1/event.pb.h"

namespace grokd::cli {

// Asks the person at the terminal, wherever standard input and output lead.
class ApprovalPrompt {
 public:
  static absl::StatusOr<ApprovalPrompt> Open();

  // Nothing if the request expires or `stop` is set before there is an answer.
  std::optional<v1::Decision> Ask(const v1::Approval& approval,
                                  const std::stop_token& stop) const;

 private:
  explicit ApprovalPrompt(FILE* terminal) : terminal_(terminal, fclose) {}

  std::optional<std::string> ReadLine(absl::Time deadline,
                                      const std::stop_token& stop) const;

  std::shared_ptr<FILE> terminal_;
};

// The tool and all of its arguments, on one line and with nothing hidden.
std::string DescribeApproval(const v1::Approval& approval);

// The commands that answer a request, on indented lines, with what each allows.
std::string DescribeAnswers(const std::string& session_id,
                            const v1::Approval& approval);

}  // namespace grokd::cli

#endif  // CLIENTS_CLI_APPROVAL_PROMPT_H_
