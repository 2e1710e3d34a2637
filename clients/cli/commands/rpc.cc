// grokctl rpc list, describe and call.

#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "clients/cli/commands/commands.h"
#include "clients/cli/context.h"
#include "clients/cli/options.h"
#include "clients/cli/output/json.h"
#include "clients/cli/output/table.h"
#include "clients/cli/reflection.h"
#include "clients/cli/symbols.h"
#include "google/protobuf/dynamic_message.h"
#include "service/base/files.h"
#include "service/base/json_syntax.h"
#include "service/base/status_macros.h"
#include "service/base/user_input.h"

namespace grokd::cli {
namespace {

namespace proto = google::protobuf;

// Their addresses, by name.
using Backends = std::map<std::string, std::string>;

absl::StatusOr<Backends> ReadBackends() {
  const std::vector<std::string> entries =
      absl::StrSplit(GetEnv("GROKD_BACKENDS"), ',', absl::SkipWhitespace());
  Backends backends;
  for (const std::string& entry : entries) {
    const auto pair = SplitPair(entry);
    // An empty address would mean grokd's own socket.
    if (!pair.ok() || pair->second.empty() || !backends.insert(*pair).second) {
      return absl::InvalidArgumentError(
          absl::StrCat("GROKD_BACKENDS needs NAME=ADDRESS, with each name "
                       "once, and has \"",
                       entry, "\""));
    }
  }
  return backends;
}

std::vector<std::string> NamesOf(const Backends& backends) {
  std::vector<std::string> names;
  for (const auto& [name, address] : backends) names.push_back(name);
  return names;
}

// From nothing but its address: grokd's token and certificate are not its.
absl::StatusOr<Client> ConnectToBackend(const std::string& typed) {
  ASSIGN_OR_RETURN(const Backends backends, ReadBackends());
  for (const auto& [name, address] : backends) {
    if (!absl::EqualsIgnoreCase(name, absl::StripAsciiWhitespace(typed))) {
      continue;
    }
    absl::StatusOr<Client> client = Client::Connect({.address = address});
    if (client.ok()) return client;
    return absl::InvalidArgumentError(
        absl::StrCat("GROKD_BACKENDS has \"", address, "\" for ", name,
                     ", and needs HOST:PORT, a URL with a port, or unix:PATH"));
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "there is no backend \"", typed, "\"; GROKD_BACKENDS names ",
      backends.empty() ? "none" : absl::StrJoin(NamesOf(backends), ", ")));
}

std::string PathOf(const proto::MethodDescriptor& method) {
  return absl::StrCat(method.service()->full_name(), "/", method.name());
}

// An action on grokd, or on the backend that --backend names.
class RpcAction : public Action {
 public:
  std::vector<Option> Options() final {
    std::vector<Option> options = MoreOptions();
    options.push_back(Text("-b,--backend", "NAME", backend_,
                           "A server in $GROKD_BACKENDS, in place of grokd"));
    options.back().complete = [](auto&, auto&) {
      return NamesOf(ReadBackends().value_or(Backends()));
    };
    return options;
  }

  absl::StatusOr<Exit> Run(Context& context) final {
    ASSIGN_OR_RETURN(const Client client, backend_.empty()
                                              ? context.Connect()
                                              : ConnectToBackend(backend_));
    ASSIGN_OR_RETURN(const auto server, ReflectedServer::Load(client));
    RETURN_IF_ERROR(RunOn(context, *server));
    return Exit::kOk;
  }

 private:
  virtual std::vector<Option> MoreOptions() { return {}; }
  virtual absl::Status RunOn(Context& context,
                             const ReflectedServer& server) = 0;

  std::string backend_;
};

class ListMethods final : public RpcAction {
  absl::Status RunOn(Context& context, const ReflectedServer& server) override {
    ASSIGN_OR_RETURN(const Backends backends, ReadBackends());
    std::vector<const proto::MethodDescriptor*> methods;
    for (const auto* service : server.services()) {
      if (service->file()->package().starts_with("grpc.reflection.")) continue;
      for (int i = 0; i < service->method_count(); ++i) {
        methods.push_back(service->method(i));
      }
    }
    if (context.json()) {
      context.out().Line(ToJsonList(methods, backends));
      return absl::OkStatus();
    }
    std::vector<Row> rows;
    for (const auto* method : methods) {
      rows.push_back({PathOf(*method), {SummaryOf(*method), Style::kDim}});
    }
    PrintTable(context.out(), {"METHOD", "SUMMARY"}, std::move(rows));
    if (backends.empty()) return absl::OkStatus();
    context.out().Flush();
    context.err().Line("Backends, for --backend: " +
                       absl::StrJoin(NamesOf(backends), ", "));
    return absl::OkStatus();
  }

  static std::string ToJsonList(
      const std::vector<const proto::MethodDescriptor*>& methods,
      const Backends& backends) {
    std::vector<std::string> listed;
    for (const auto* method : methods) {
      listed.push_back(JsonObject(
          {{"name", Quoted(PathOf(*method))},
           {"summary", Quoted(SummaryOf(*method))},
           {"request", Quoted(method->input_type()->full_name())},
           {"response", Quoted(method->output_type()->full_name())},
           {"client_streaming", JsonBool(method->client_streaming())},
           {"server_streaming", JsonBool(method->server_streaming())}}));
    }
    std::vector<std::string> names;
    for (const auto& [name, address] : backends) names.push_back(Quoted(name));
    return JsonObject(
        {{"methods", JsonArray(listed)}, {"backends", JsonArray(names)}});
  }
};

class Describe final : public RpcAction {
  std::vector<Option> MoreOptions() override {
    return {
        Required(Text("NAME", "", typed_,
                      "A service, method or type, or the end of its name"))};
  }

  absl::Status RunOn(Context& context, const ReflectedServer& server) override {
    ASSIGN_OR_RETURN(const std::string name, FindSymbol(server, typed_));
    const std::string source = DescribeSymbol(server, name);
    if (context.json()) {
      context.out().Line(
          JsonObject({{"name", Quoted(name)}, {"proto", Quoted(source)}}));
    } else {
      context.out().Print(source);
    }
    return absl::OkStatus();
  }

  std::string typed_;
};

class CallMethod final : public RpcAction {
  std::vector<Option> MoreOptions() override {
    return {Required(Text("METHOD", "", typed_, "Its name, or the end of it")),
            Text("JSON", "", json_,
                 "The request, or - for standard input; for a stream, one to a "
                 "line"),
            Duration("-t,--timeout", timeout_, "Give up after this long")};
  }

  absl::Status RunOn(Context& context, const ReflectedServer& server) override {
    ASSIGN_OR_RETURN(const auto* method, FindMethod(server, typed_));
    proto::DynamicMessageFactory factory;
    const std::unique_ptr<proto::Message> request(
        factory.GetPrototype(method->input_type())->New());
    const std::unique_ptr<proto::Message> response(
        factory.GetPrototype(method->output_type())->New());
    ASSIGN_OR_RETURN(const auto requests, Encode(*method, *request));
    const auto print = [&](const std::string& bytes) {
      if (!response->ParseFromString(bytes)) {
        return absl::DataLossError("a response is not of its declared type");
      }
      context.PrintJson(*response);
      return context.out().Flush() ? absl::OkStatus() : absl::CancelledError();
    };
    return server.Call(absl::StrCat("/", PathOf(*method)), requests, timeout_,
                       print);
  }

  absl::StatusOr<std::vector<std::string>> Encode(
      const proto::MethodDescriptor& method, proto::Message& request) const {
    ASSIGN_OR_RETURN(const std::string input,
                     json_ == "-" ? ReadInput(json_) : json_);
    std::vector<absl::string_view> texts = {SkipByteOrderMark(input)};
    const bool is_stream = method.client_streaming();
    if (is_stream) texts = absl::StrSplit(SkipByteOrderMark(input), '\n');
    std::vector<std::string> messages;
    int line = 0;
    for (const absl::string_view text : texts) {
      ++line;
      if (is_stream && absl::StripAsciiWhitespace(text).empty()) continue;
      request.Clear();
      const absl::Status read = FromJson(std::string(text), request);
      if (!read.ok()) {
        const absl::Status syntax = CheckJsonSyntax(text, line);
        return absl::InvalidArgumentError(
            absl::StrCat("the request is not a ", request.GetTypeName(), ": ",
                         (syntax.ok() ? read : syntax).message()));
      }
      messages.push_back(request.SerializeAsString());
    }
    return messages;
  }

  std::string typed_;
  std::string json_ = "{}";
  absl::Duration timeout_ = absl::InfiniteDuration();
};

}  // namespace

std::vector<Command> RpcCommands() {
  return {{"rpc",
           "Discover and call any method, by reflection",
           {"grokctl rpc list", "grokctl rpc describe ListSessions",
            R"(grokctl rpc call ListSessions '{"page_size": 5}')"},
           nullptr,
           {{"list",
             "List the methods",
             {"grokctl rpc list", "grokctl rpc list --backend billing"},
             Make<ListMethods>},
            {"describe",
             "Show a service, method or type, with its comments",
             {"grokctl rpc describe Run", "grokctl rpc describe TurnState"},
             Make<Describe>},
            {"call",
             "Call a method, and print each response as JSON",
             {R"(grokctl rpc call Status '{"session_id": "nightly"}')",
              "grokctl rpc call -b billing Invoices/List - < request.json"},
             Make<CallMethod>}}}};
}

}  // namespace grokd::cli
