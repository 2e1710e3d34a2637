#include "service/http/server.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "service/http/console_files.h"
#include "service/http/metrics_page.h"
#include "service/http/origins.h"
#include "service/http/web_call.h"
#include "service/metrics/metrics.h"

namespace grokd::http {
namespace {

constexpr char kMetricsPath[] = "/metrics";
constexpr absl::Duration kShutdownGrace = absl::Seconds(1);

Response FileAt(absl::string_view path) {
  const absl::Span<const File> files = ConsoleFiles();
  const auto file = std::ranges::find(files, path, &File::path);
  if (file == files.end()) {
    return {.code = Code::kNotFound, .body = "there is no such page\n"};
  }
  return {.content_type = file->content_type, .body = std::string(file->body)};
}

}  // namespace

Server::Server(Loop& loop, Options options, const rpc::Methods& methods,
               const rpc::Credentials& credentials, rpc::RequestBudget& budget,
               store::Store& store)
    : loop_(loop),
      options_(std::move(options)),
      methods_(methods),
      credentials_(credentials),
      budget_(budget),
      metrics_{{kMetricsPath, MetricsPage(store)}} {}

absl::Status Server::Listen(absl::Duration keepalive) {
  if (options_.listener.address.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(port_, Port::Open(loop_, options_.listener, keepalive));
  return absl::OkStatus();
}

void Server::Accept() {
  if (port_ == nullptr) return;
  port_->Accept([this](std::unique_ptr<Stream> stream) {
    loop_.Spawn(Serve(std::move(stream)));
  });
}

Task<> Server::Shutdown() {
  if (port_ != nullptr) co_await port_->Close();
  std::ranges::for_each(connections_, &Connection::CloseWhenIdle);
  const std::shared_ptr<void> timer = loop_.At(
      loop_.After(kShutdownGrace),
      [this] { std::ranges::for_each(connections_, &Connection::Close); });
  while (!connections_.empty()) {
    co_await WaitFor(loop_, kNever, connection_closed_);
  }
}

std::string Server::public_url() const {
  if (port_ != nullptr && !options_.origins.empty())
    return options_.origins.front();
  return absl::StrReplaceAll(
      url(), {{"//0.0.0.0:", "//localhost:"}, {"[::]", "localhost"}});
}

Task<> Server::Serve(std::unique_ptr<Stream> stream) {
  const auto connection =
      connections_.emplace(connections_.end(), loop_, std::move(stream));
  while (true) {
    const bool has_request = co_await connection->NextRequest();
    if (!has_request) break;
    co_await Answer(*connection);
  }
  connections_.erase(connection);
  connection_closed_.Notify();
}

Task<> Server::Answer(Connection& connection) {
  const absl::string_view method = connection.method();
  WebCall call(connection, credentials_, budget_);
  if (const std::optional<Response> refusal = RefuseStranger(connection)) {
    co_await connection.Respond(*refusal);
  } else if (method == "POST") {
    co_await call.ServeRpc(methods_);
  } else if (method != "GET" && method != "HEAD") {
    const Response refusal{.code = Code::kMethodNotAllowed,
                           .body = "the method must be GET, HEAD or POST\n",
                           .headers = {{"Allow", "GET, HEAD, POST"}}};
    co_await connection.Respond(refusal);
  } else if (connection.path() == kMetricsPath) {
    co_await call.ServePage(metrics_, metrics::kContentType);
  } else {
    const Response file = FileAt(connection.path());
    co_await connection.Respond(file);
  }
}

std::optional<Response> Server::RefuseStranger(
    const Connection& connection) const {
  const std::optional<std::string> own = ParseOrigin(
      absl::StrCat(options_.listener.tls_cert.empty() ? "http://" : "https://",
                   connection.Header("host").value_or("")));
  if (!own || !IsOwnName(HostOf(*own))) {
    return Response{.code = Code::kMisdirectedRequest,
                    .body =
                        "the Host header is not a name of this service; give "
                        "grokd that name in --http_urls\n"};
  }
  const std::optional<absl::string_view> origin = connection.Header("origin");
  if (origin && *origin != *own &&
      std::ranges::count(options_.origins, *origin) == 0) {
    return Response{.code = Code::kForbidden,
                    .body =
                        "the Origin header is another site's; behind a proxy, "
                        "give grokd the public address in --http_urls\n"};
  }
  return std::nullopt;
}

bool Server::IsOwnName(absl::string_view host) const {
  return IsAddressOrLocalhost(host) || port_->IsCertifiedAs(host) ||
         absl::EqualsIgnoreCase(host, HostOf(url())) ||
         std::ranges::count(options_.origins, host, HostOf) > 0;
}

}  // namespace grokd::http
