#include "service/rpc/tokens.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "service/base/crypto.h"
#include "service/base/log.h"
#include "service/base/status_macros.h"
#include "service/base/text.h"
#include "service/base/user_input.h"
#include "service/base/word_lines.h"

namespace grokd::rpc {
namespace {

constexpr char kOwner[] = "token:owner";
constexpr size_t kMinTokenBytes = 16;

absl::Status AddToken(absl::string_view token, Caller caller,
                      std::vector<Token>& tokens) {
  if (token.size() < kMinTokenBytes ||
      !std::ranges::all_of(token, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(
        "a token needs at least 16 ASCII characters and no space");
  }
  std::string digest = Sha256(token);
  if (std::ranges::count(tokens, digest, &Token::digest) > 0) {
    return absl::InvalidArgumentError("the token is already in use");
  }
  tokens.push_back({std::move(digest), std::move(caller)});
  return absl::OkStatus();
}

bool MeansReadOnly(absl::string_view word) {
  return absl::EqualsIgnoreCase(
      absl::StrReplaceAll(word, {{"-", ""}, {"_", ""}}), "readonly");
}

absl::Status ParseLine(Words words, std::vector<Token>& tokens) {
  const bool is_read_only = words.size() == 3 && MeansReadOnly(words[2]);
  if ((words.size() != 2 && !is_read_only) || !IsUtf8(words[0])) {
    return absl::InvalidArgumentError(
        R"(expected "NAME TOKEN" or "NAME TOKEN read-only", in UTF-8)");
  }
  return AddToken(words[1], {absl::StrCat("token:", words[0]), !is_read_only},
                  tokens);
}

absl::Status Within(absl::string_view place, const absl::Status& status) {
  return {status.code(), absl::StrCat(place, ": ", status.message())};
}

absl::Status ReadNamedTokens(const Path& path, std::vector<Token>& tokens) {
  if (!Exists(path)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  return Within(path.native(), ParseTokens(text, tokens));
}

}  // namespace

absl::string_view TrimSecret(absl::string_view text) {
  return absl::StripAsciiWhitespace(SkipByteOrderMark(text));
}

absl::Status ParseTokens(absl::string_view text, std::vector<Token>& tokens) {
  return ForEachWordLine(text,
                         [&](Words words) { return ParseLine(words, tokens); });
}

absl::Status Tokens::Load() {
  if (!Exists(owner_file_)) {
    RETURN_IF_ERROR(WritePrivateFile(owner_file_, NewSecret() + "\n"));
  }
  return Refresh();
}

std::optional<Caller> Tokens::Find(absl::string_view token) {
  RefreshOrLog();
  const std::string digest = Sha256(token);
  std::optional<Caller> match;
  for (const std::string& known : other_owners_) {
    if (DigestsEqual(known, digest)) match = Caller{kOwner};
  }
  for (const Token& known : tokens_) {
    if (DigestsEqual(known.digest, digest)) match = known.caller;
  }
  return match;
}

std::string Tokens::OwnerDigest() {
  RefreshOrLog();
  return owner_digest_;
}

void Tokens::RefreshOrLog() {
  if (const absl::Status status = Refresh(); !status.ok()) {
    LogError("tokens_invalid", {{"error", status.message()}});
  }
}

absl::StatusOr<std::string> Tokens::ReadOwners() const {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(owner_file_));
  return std::string(TrimSecret(text));
}

// The good lines of a bad file take effect, so that a slip in one line does not
// keep another's token from being revoked.
absl::Status Tokens::Refresh() {
  const std::string version =
      absl::StrCat(FileVersion(owner_file_), " ", FileVersion(named_file_));
  if (std::exchange(version_, version) == version) return absl::OkStatus();
  tokens_.clear();
  const absl::StatusOr<std::string> owners = ReadOwners();
  absl::Status status = owners.status();
  if (status.ok()) {
    status = Within(owner_file_.native(), AddToken(*owners, {kOwner}, tokens_));
  }
  owner_digest_ = tokens_.empty() ? "" : tokens_.front().digest;
  status.Update(ReadNamedTokens(named_file_, tokens_));
  LogInfo("tokens_loaded", {{"count", std::ssize(tokens_)}});
  return status;
}

}  // namespace grokd::rpc
