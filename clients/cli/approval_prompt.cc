#include "clients/cli/approval_prompt.h"

#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <array>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "clients/cli/output/format.h"
#include "clients/cli/output/output.h"
#include "clients/cli/output/safe_text.h"
#include "service/base/times.h"

namespace grokd::cli {
namespace {

constexpr int kPollMs = 50;
constexpr size_t kLineBytes = 4096;  // The most that a terminal's line holds.

// Output would drop control characters along with the text that they enclose,
// and JSON leaves the C1 controls as they are.
std::string EscapeControls(const std::string& text) {
  std::string escaped;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (escaped.ends_with('\xc2') && byte < 0xa0) {
      escaped.pop_back();
      absl::StrAppendFormat(&escaped, "\\u%04x", byte);
    } else if (absl::ascii_iscntrl(byte)) {
      absl::StrAppendFormat(&escaped, "\\u%04x", byte);
    } else {
      escaped += c;
    }
  }
  return escaped;
}

bool CanAllowForSession(const v1::Approval& approval) {
  return absl::c_linear_search(approval.options(),
                               v1::DECISION_ALLOW_FOR_SESSION);
}

// A service that states no grant allows every call of the tool.
std::string DescribeGrant(const v1::Approval& approval) {
  const std::string& grant =
      approval.grant().empty() ? approval.name() : approval.grant();
  return absl::StrCat("allow ", EscapeControls(grant), " for the session");
}

std::string Question(const v1::Approval& approval) {
  if (!CanAllowForSession(approval)) return "  Allow? [y]es or [n]o: ";
  return absl::StrCat("  Allow? [y]es, [n]o, or [a] to ",
                      DescribeGrant(approval), ": ");
}

}  // namespace

absl::StatusOr<ApprovalPrompt> ApprovalPrompt::Open() {
  FILE* const terminal = std::fopen("/dev/tty", "r+e");
  if (terminal != nullptr) return ApprovalPrompt(terminal);
  return absl::InvalidArgumentError(
      "--ask needs a terminal; without one, use start --ask and then approve");
}

std::optional<v1::Decision> ApprovalPrompt::Ask(
    const v1::Approval& approval, const std::stop_token& stop) const {
  Output out(terminal_.get());
  // What was typed before the question is no answer to it.
  tcflush(fileno(terminal_.get()), TCIFLUSH);
  out.Line("? " + DescribeApproval(approval), Style::kYellow);
  while (true) {
    out.Print(Question(approval), Style::kBold);
    out.Flush();
    const std::optional<std::string> word =
        ReadLine(FromProto(approval.expire_time()), stop);
    if (!word) {
      out.Line();
      out.Flush();
      return std::nullopt;
    }
    if (word == "y" || word == "yes") return v1::DECISION_ALLOW_ONCE;
    if ((word == "a" || word == "all") && CanAllowForSession(approval)) {
      return v1::DECISION_ALLOW_FOR_SESSION;
    }
    if (word == "n" || word == "no") return v1::DECISION_DENY;
  }
}

std::optional<std::string> ApprovalPrompt::ReadLine(
    absl::Time deadline, const std::stop_token& stop) const {
  pollfd input{fileno(terminal_.get()), POLLIN, 0};
  while (!stop.stop_requested() && absl::Now() < deadline) {
    if (poll(&input, 1, kPollMs) <= 0) continue;
    std::array<char, kLineBytes> line{};
    const ssize_t size = read(input.fd, line.data(), line.size());
    if (size <= 0) return "no";  // Ctrl-D, or the terminal has gone.
    return absl::AsciiStrToLower(
        absl::StripAsciiWhitespace({line.data(), static_cast<size_t>(size)}));
  }
  return std::nullopt;
}

std::string DescribeApproval(const v1::Approval& approval) {
  return absl::StrCat(OneLine(approval.name()), " ",
                      EscapeControls(approval.input_json()),
                      approval.truncated() ? "…" : "");
}

std::string DescribeAnswers(const std::string& session_id,
                            const v1::Approval& approval) {
  std::string text = absl::StrCat("  To allow it once: grokctl approve ",
                                  ShellWord(session_id), " ",
                                  ShellWord(approval.approval_id()),
                                  "\n  To refuse it, add: --decision deny");
  if (CanAllowForSession(approval)) {
    absl::StrAppend(&text, "\n  To ", DescribeGrant(approval),
                    ", add: --decision allow-for-session");
  }
  return text;
}

}  // namespace grokd::cli
