#include "service/gateway/upstream.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "service/base/files.h"
#include "service/base/status_macros.h"

namespace grokd::gateway {
namespace {

constexpr long kConnectSeconds = 30;
constexpr long kBufferBytes = 512 << 10;
constexpr size_t kBatchBytes = 512 << 10;
constexpr int kPipeBytes = 1 << 20;
constexpr size_t kMaxEditedBytes = 16 << 20;

std::string GetEither(const char* lower_case) {
  const std::string value = GetEnv(lower_case);
  return value.empty() ? GetEnv(absl::AsciiStrToUpper(lower_case).c_str())
                       : value;
}

// An entry of NO_PROXY covers a name and all below it, or a range.
bool IsExempt(absl::string_view entry, const Destination& destination) {
  if (entry == "*") return true;
  entry = absl::StripPrefix(absl::StripPrefix(entry, "*"), ".");
  const absl::string_view address = entry.substr(0, entry.find('/'));
  for (const std::string& spelling :
       {std::string(entry), absl::StrCat("*.", entry),
        absl::StrCat("[", address, "]", entry.substr(address.size()))}) {
    const auto pattern = terms::HostPattern::Parse(spelling);
    if (pattern && pattern->Covers(destination)) return true;
  }
  return false;
}

class List {
 public:
  List() = default;
  List(const List&) = delete;
  ~List() { curl_slist_free_all(list_); }

  void Add(const std::string& line) {
    list_ = curl_slist_append(list_, line.c_str());
  }
  curl_slist* get() const { return list_; }

 private:
  curl_slist* list_ = nullptr;
};

// Those that speak of one connection, and are not passed on to the next.
void EraseHopHeaders(Headers& headers) {
  const std::string named(FindHeader(headers, "Connection"));
  for (const absl::string_view name : absl::StrSplit(named, ',')) {
    EraseHeader(headers, absl::StripAsciiWhitespace(name));
  }
  for (const char* name :
       {"Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization",
        "Proxy-Connection", "TE", "Trailer", "Transfer-Encoding", "Upgrade"}) {
    EraseHeader(headers, name);
  }
}

// The system's roots and the operator's. Parsing the system's bundle takes tens
// of milliseconds, so where it also has a directory of them, that is used.
void SetRoots(CURL* curl) {
  static const std::string roots = [curl] {
    char* directory = nullptr;
    char* bundle = nullptr;
    curl_easy_getinfo(curl, CURLINFO_CAPATH, &directory);
    curl_easy_getinfo(curl, CURLINFO_CAINFO, &bundle);
    std::string text;
    for (const std::string& file :
         {std::string(directory == nullptr && bundle != nullptr ? bundle : ""),
          GetEnv("SSL_CERT_FILE"), GetEnv("GROK_EXTRA_CA_BUNDLE")}) {
      if (const auto pem = ReadFile(file); pem.ok()) {
        if (absl::StrContains(*pem, "-----BEGIN CERTIFICATE-----")) {
          absl::StrAppend(&text, *pem, "\n");
        }
      }
    }
    return text;
  }();
  curl_easy_setopt(curl, CURLOPT_CAINFO, nullptr);
  curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, nullptr);
  if (roots.empty()) return;
  curl_blob blob{const_cast<char*>(roots.data()), roots.size(),
                 CURL_BLOB_NOCOPY};
  curl_easy_setopt(curl, CURLOPT_CAINFO_BLOB, &blob);
  curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO_BLOB, &blob);
}

// One request on its way. Its functions are libcurl's callbacks.
struct Transfer {
  static size_t Read(char* buffer, size_t /*one*/, size_t size,
                     Transfer* self) {
    return self->client.ReadBody(buffer, size).value_or(CURL_READFUNC_ABORT);
  }

  static size_t OnHeader(char* bytes, size_t /*one*/, size_t size,
                         Transfer* self) {
    const absl::string_view line = absl::StripAsciiWhitespace({bytes, size});
    if (self->client.has_begun_response()) return size;  // It is a trailer.
    if (absl::StartsWith(line, "HTTP/")) {
      self->headers.clear();
    } else if (const size_t colon = line.find(':'); colon != line.npos) {
      self->headers.emplace_back(
          line.substr(0, colon),
          absl::StripAsciiWhitespace(line.substr(colon + 1)));
    } else if (line.empty() && self->status() >= 200) {
      const Filter& filter = self->filter;
      if (filter.replace && filter.replace(self->status())) return 0;
      self->is_held = filter.edit_body && self->status() == 200;
      if (!self->is_held && !self->Begin()) return 0;
    }
    return size;
  }

  static size_t OnBody(char* bytes, size_t /*one*/, size_t size,
                       Transfer* self) {
    if (self->filter.watch_body) self->filter.watch_body({bytes, size});
    self->body.append(bytes, size);
    if (self->is_held) return self->body.size() <= kMaxEditedBytes ? size : 0;
    // libcurl hands over a large read in pieces, which are sent on together.
    const bool may_be_more =
        size == CURL_MAX_WRITE_SIZE && self->body.size() < kBatchBytes;
    return may_be_more || self->Flush() ? size : 0;
  }

  // It is called after each read, and about once a second while nothing moves.
  static int OnProgress(Transfer* self, curl_off_t /*to_receive*/,
                        curl_off_t received, curl_off_t /*to_send*/,
                        curl_off_t /*sent*/) {
    if (!self->is_held && !self->Flush()) return 1;
    const bool is_still = std::exchange(self->received, received) == received;
    return is_still && self->client.HasHungUp() ? 1 : 0;
  }

  int status() const {
    long code = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code);
    return static_cast<int>(code);
  }

  bool Flush() {
    const bool is_sent = body.empty() || client.WriteBody(body);
    body.clear();
    return is_sent;
  }

  bool Begin() {
    if (!FindHeader(headers, "Transfer-Encoding").empty() || is_held) {
      EraseHeader(headers, "Content-Length");
    }
    EraseHopHeaders(headers);
    return client.BeginResponse(status(), headers);
  }

  CURL* curl = nullptr;
  Client& client;
  const Filter& filter;
  Headers headers;
  bool is_held = false;
  std::string body;
  curl_off_t received = 0;
};

// One direction of a tunnel. Its bytes go through a pipe, and are not copied.
class Stream {
 public:
  Stream(int from, int to) : from_(from), to_(to) {
    std::array<int, 2> ends = {-1, -1};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return;
    out_ = Fd(ends[0]);
    in_ = Fd(ends[1]);
  }

  // What it waits for; its descriptor is negative once it has ended.
  pollfd Next() const {
    if (held_ > 0) return {to_, POLLOUT};
    return {has_ended_ ? -1 : from_, POLLIN};
  }

  // Returns false after a fault.
  bool Move() {
    if (held_ == 0) {
      const ssize_t size = Splice(from_, in_.get(), kPipeBytes);
      if (size < 0) return errno == EAGAIN;
      if (size == 0) {
        has_ended_ = true;
        shutdown(to_, SHUT_WR);
        return true;
      }
      held_ = size;
      // A user has few large pipes, so only a download gets one.
      if (moved_ < kPipeBytes && (moved_ += size) >= kPipeBytes) {
        fcntl(in_.get(), F_SETPIPE_SZ, kPipeBytes);
      }
    }
    const ssize_t size = Splice(out_.get(), to_, held_);
    if (size < 0) return errno == EAGAIN;
    held_ -= size;
    return true;
  }

 private:
  static ssize_t Splice(int from, int to, size_t size) {
    return splice(from, nullptr, to, nullptr, size, SPLICE_F_NONBLOCK);
  }

  const int from_;
  const int to_;
  Fd in_;
  Fd out_;
  ssize_t held_ = 0;
  ssize_t moved_ = 0;
  bool has_ended_ = false;
};

}  // namespace

std::string OperatorProxy(const Destination& destination, bool is_tls) {
  if (destination.name.empty() && destination.address.is_loopback()) return "";
  const std::string exempt = GetEither("no_proxy");
  for (const absl::string_view entry :
       absl::StrSplit(exempt, absl::ByAnyChar(", "), absl::SkipEmpty())) {
    if (IsExempt(entry, destination)) return "";
  }
  const std::string proxy = GetEither(is_tls ? "https_proxy" : "http_proxy");
  return proxy.empty() ? GetEither("all_proxy") : proxy;
}

Upstream::Upstream() : curl_(curl_easy_init(), curl_easy_cleanup) {}

void Upstream::Forward(Client& client, Request request, const std::string& url,
                       const Way& way, const Filter& filter) {
  CURL* const curl = curl_.get();
  curl_easy_reset(curl);
  EraseHopHeaders(request.headers);
  for (const char* name : {"Content-Length", "Expect", "Host"}) {
    EraseHeader(request.headers, name);
  }
  // To libcurl "Name:" means no such header, and "Name;" an empty one.
  List headers;
  for (const char* name : {"Accept", "Content-Type", "Expect"}) {
    if (FindHeader(request.headers, name).empty()) {
      headers.Add(absl::StrCat(name, ":"));
    }
  }
  for (const auto& [name, value] : request.headers) {
    headers.Add(absl::StrCat(name, value.empty() ? ";" : ": ", value));
  }
  Transfer transfer{curl, client, filter};
  if (request.has_body || request.method == "POST" || request.method == "PUT") {
    curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE,
                     static_cast<curl_off_t>(request.body_bytes.value_or(-1)));
  }
  if (request.method == "HEAD") curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, kBufferBytes);
  curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  curl_easy_setopt(curl, CURLOPT_READFUNCTION, Transfer::Read);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, Transfer::OnHeader);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Transfer::OnBody);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, Transfer::OnProgress);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  for (const CURLoption data : {CURLOPT_READDATA, CURLOPT_HEADERDATA,
                                CURLOPT_WRITEDATA, CURLOPT_XFERINFODATA}) {
    curl_easy_setopt(curl, data, &transfer);
  }

  if (const absl::Status status = Perform(url, way); !status.ok()) {
    if (client.has_begun_response()) return;
    // The CLI knows this status of a bad certificate, and does not try again.
    client.Refuse(absl::IsUnavailable(status) ? 502 : 526, status.message());
    return;
  }
  if (transfer.is_held) {
    filter.edit_body(transfer.headers, transfer.body);
    if (!transfer.Begin()) return;
  }
  if (client.has_begun_response() && transfer.Flush()) client.EndResponse();
}

absl::StatusOr<int> Upstream::Connect(const Way& way) {
  if (absl::StartsWithIgnoreCase(way.proxy, "https:")) {
    return absl::UnimplementedError(
        "the service's proxy is an https:// one, and only http:// and socks "
        "proxies can be used from the sandbox");
  }
  CURL* const curl = curl_.get();
  curl_easy_reset(curl);
  curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L);
  curl_easy_setopt(curl, CURLOPT_HTTPPROXYTUNNEL, 1L);
  RETURN_IF_ERROR(Perform("http://" + AuthorityOf(way.destination), way));
  curl_socket_t socket = CURL_SOCKET_BAD;
  curl_easy_getinfo(curl, CURLINFO_ACTIVESOCKET, &socket);
  return socket;
}

// The error is UNAVAILABLE unless a certificate is at fault.
absl::Status Upstream::Perform(const std::string& url, const Way& way) {
  CURL* const curl = curl_.get();
  const std::string authority = AuthorityOf(way.destination);
  std::vector<std::string> hosts;
  for (const terms::Address& address : way.addresses) {
    hosts.push_back(HostOf({.address = address}));
  }
  List pinned;
  if (!hosts.empty() && way.proxy.empty()) {
    pinned.Add(absl::StrCat(authority, ":", absl::StrJoin(hosts, ",")));
    curl_easy_setopt(curl, CURLOPT_RESOLVE, pinned.get());
  } else if (!hosts.empty()) {
    pinned.Add(absl::StrCat("::", hosts[0], ":", way.destination.port));
    curl_easy_setopt(curl, CURLOPT_CONNECT_TO, pinned.get());
  }
  std::array<char, CURL_ERROR_SIZE> detail{};
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail.data());
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_PROXY, way.proxy.c_str());
  curl_easy_setopt(curl, CURLOPT_NOPROXY, "");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
  SetRoots(curl);
  const CURLcode code = curl_easy_perform(curl);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, nullptr);
  if (code == CURLE_OK) return absl::OkStatus();
  // The detail of these can quote the proxy's URL, with its password.
  const bool has_detail = detail[0] != '\0' &&
                          code != CURLE_COULDNT_RESOLVE_PROXY &&
                          !absl::StrContains(detail.data(), '@');
  const absl::string_view why =
      has_detail ? detail.data() : curl_easy_strerror(code);
  return {code == CURLE_PEER_FAILED_VERIFICATION
              ? absl::StatusCode::kFailedPrecondition
              : absl::StatusCode::kUnavailable,
          absl::StrCat("cannot reach ", authority, ": ",
                       why.substr(0, why.find_first_of("\r\n")))};
}

void JoinSockets(int first, int second) {
  for (const int socket : {first, second}) fcntl(socket, F_SETFL, O_NONBLOCK);
  std::array streams = {Stream(first, second), Stream(second, first)};
  while (true) {
    std::array watched = {streams[0].Next(), streams[1].Next()};
    if (watched[0].fd < 0 && watched[1].fd < 0) return;
    poll(watched.data(), watched.size(), -1);
    for (size_t i = 0; i < streams.size(); ++i) {
      if (watched[i].revents != 0 && !streams[i].Move()) return;
    }
  }
}

}  // namespace grokd::gateway
