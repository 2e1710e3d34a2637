#include "clients/cli/output/tool_text.h"

#include <algorithm>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "clients/cli/output/format.h"
#include "clients/cli/output/json.h"
#include "clients/cli/output/safe_text.h"
#include "google/protobuf/struct.pb.h"
#include "service/base/times.h"

namespace grokd::cli {
namespace {

using Lines = std::vector<absl::string_view>;

constexpr size_t kMaxLines = 5;
constexpr absl::Duration kNotableDuration = absl::Seconds(1);

// In the order of preference.
constexpr const char* kSubjects[] = {"command", "file_path", "target_file",
                                     "pattern", "query",     "target_directory",
                                     "url",     "path",      "description"};

Lines LinesOf(absl::string_view text) {
  text = absl::StripTrailingAsciiWhitespace(text);
  return text.empty() ? Lines() : Lines(absl::StrSplit(text, '\n'));
}

Cell Omitted(size_t lines) {
  return {"… " + Plural(static_cast<int64_t>(lines), "more line"), Style::kDim};
}

void AddTail(absl::string_view output, std::vector<Cell>& shown) {
  const Lines lines = LinesOf(output);
  const size_t count = std::min(lines.size(), kMaxLines);
  if (count < lines.size()) shown.push_back(Omitted(lines.size() - count));
  for (const absl::string_view line : std::span(lines).last(count)) {
    shown.emplace_back(std::string(line), Style::kDim);
  }
}

void AddHead(absl::string_view text, absl::string_view sign, Style style,
             std::vector<Cell>& shown) {
  const Lines lines = LinesOf(text);
  const size_t count = std::min(lines.size(), kMaxLines);
  for (const absl::string_view line : std::span(lines).first(count)) {
    shown.emplace_back(absl::StrCat(sign, line), style);
  }
  if (count < lines.size()) shown.push_back(Omitted(lines.size() - count));
}

void AddDiff(const v1::Diff& diff, std::vector<Cell>& shown) {
  if (diff.new_text() == diff.old_text() + "\n") {
    shown.emplace_back("+ (a final newline)", Style::kGreen);
  } else if (diff.old_text() == diff.new_text() + "\n") {
    shown.emplace_back("- (the final newline)", Style::kRed);
  } else {
    AddHead(diff.old_text(), "- ", Style::kRed, shown);
    AddHead(diff.new_text(), "+ ", Style::kGreen, shown);
  }
}

void AddSearch(const v1::Search& search, std::vector<Cell>& shown) {
  if (!search.query().empty())
    shown.emplace_back("searched for: " + search.query());
  for (const std::string& source : search.sources()) {
    shown.emplace_back(source, Style::kDim);
  }
}

std::string DescribeFailure(const v1::ToolFinished& end) {
  if (end.interrupted()) return "interrupted";
  if (end.exit_code() == 0) return "failed";
  return absl::StrCat("exit ", end.exit_code());
}

}  // namespace

std::string SubjectOf(const v1::ToolStarted& call) {
  google::protobuf::Struct input;
  if (!FromJson(call.input_json(), input).ok()) return "";
  for (const char* name : kSubjects) {
    const auto found = input.fields().find(name);
    if (found != input.fields().end()) return found->second.string_value();
  }
  return "";
}

std::vector<Cell> DescribeEnd(const v1::ToolFinished& end) {
  std::vector<Cell> shown;
  if (end.failed() || end.has_exit_code()) AddTail(end.output(), shown);
  AddSearch(end.search(), shown);
  for (const v1::Diff& diff : end.diffs()) {
    AddDiff(diff, shown);
  }
  const absl::Duration duration = FromProto(end.duration());
  const std::string time =
      duration < kNotableDuration ? "" : " after " + FormatElapsed(duration);
  if (end.failed()) {
    shown.emplace_back("✗ " + DescribeFailure(end) + time, Style::kRed);
  } else if (end.in_background()) {
    shown.emplace_back("… running in the background", Style::kCyan);
  } else if (!time.empty()) {
    shown.emplace_back("✓ done" + time, Style::kDim);
  }
  return shown;
}

Cell DescribeEnd(const v1::CommandFinished& end) {
  const std::string what = " in the background: " + OneLine(end.command());
  if (!end.failed()) return {"✓ done" + what, Style::kDim};
  return {end.exit_code() == 0 ? "✗ failed" + what
                               : absl::StrCat("✗ exit ", end.exit_code(), what),
          Style::kRed};
}

std::vector<Cell> DescribePlan(const v1::Plan& plan) {
  std::vector<Cell> shown;
  for (const v1::PlanEntry& entry : plan.entries()) {
    switch (entry.status()) {
      case v1::PLAN_STATUS_COMPLETED:
        shown.emplace_back("[x] " + entry.content(), Style::kDim);
        break;
      case v1::PLAN_STATUS_CANCELLED:
        shown.emplace_back("[-] " + entry.content(), Style::kDim);
        break;
      case v1::PLAN_STATUS_IN_PROGRESS:
        shown.emplace_back("[>] " + entry.content(), Style::kBold);
        break;
      default:
        shown.emplace_back("[ ] " + entry.content());
    }
  }
  return shown;
}

}  // namespace grokd::cli
