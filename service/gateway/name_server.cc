#include "service/gateway/name_server.h"

#include <arpa/nameser.h>
#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <initializer_list>

namespace grokd::gateway {
namespace {

void Append(std::initializer_list<uint16_t> numbers, std::string& message) {
  for (const uint16_t number : numbers) {
    message += static_cast<char>(number >> 8);
    message += static_cast<char>(number);
  }
}

}  // namespace

// RFC 1035, section 4.1.
std::string AnswerQuery(absl::string_view query) {
  constexpr uint16_t kRecursiveResponse = 0x8180;
  constexpr uint16_t kNameOfQuestion = 0xc000 | NS_HFIXEDSZ;
  constexpr uint16_t kLifetimeSeconds = 60;
  size_t end = NS_HFIXEDSZ;
  int labels = 0;
  for (; end < query.size() && query[end] != 0; ++labels) {
    end += 1 + static_cast<uint8_t>(query[end]);
  }
  if (end + NS_QFIXEDSZ >= query.size()) return "";
  // A machine's own name must not get the address.
  const bool exists = labels > 1;
  const bool has_answer =
      exists && query[end + 1] == 0 && query[end + 2] == ns_t_a;
  const uint16_t flags =
      kRecursiveResponse | (exists ? ns_r_noerror : ns_r_nxdomain);
  std::string response(query.substr(0, NS_INT16SZ));
  Append({flags, 1, has_answer, 0, 0}, response);
  response += std::string(
      query.substr(NS_HFIXEDSZ, end + 1 + NS_QFIXEDSZ - NS_HFIXEDSZ));
  if (!has_answer) return response;
  Append({kNameOfQuestion, ns_t_a, ns_c_in, 0, kLifetimeSeconds, NS_INADDRSZ},
         response);
  // 192.88.99.1 is retired (RFC 7526), yet the CLI takes it for public.
  Append({192 << 8 | 88, 99 << 8 | 1}, response);
  return response;
}

void ServeQuery(int socket) {
  std::array<char, NS_PACKETSZ> query;
  sockaddr_storage storage{};
  auto* const client = reinterpret_cast<sockaddr*>(&storage);
  socklen_t client_size = sizeof storage;
  const ssize_t size = recvfrom(socket, query.data(), query.size(),
                                MSG_DONTWAIT, client, &client_size);
  if (size <= 0) return;
  const std::string response =
      AnswerQuery({query.data(), static_cast<size_t>(size)});
  if (response.empty()) return;
  sendto(socket, response.data(), response.size(), MSG_DONTWAIT, client,
         client_size);
}

}  // namespace grokd::gateway
