// The name server of a sandbox that has a network of its own.
//
// Programs there give names to the proxy, and need no addresses. But some, such
// as the CLI's web_fetch, first look a name up and give up if that fails. So
// each name has the same address, which leads nowhere. Nothing is resolved, and
// so a query can neither carry data out nor learn of the operator's network.

#ifndef SERVICE_GATEWAY_NAME_SERVER_H_
#define SERVICE_GATEWAY_NAME_SERVER_H_

#include <string>

#include "absl/strings/string_view.h"

namespace grokd::gateway {

// The response to a DNS query; or empty, if it is none.
std::string AnswerQuery(absl::string_view query);

// Answers one datagram of `socket`, if one is there.
void ServeQuery(int socket);

}  // namespace grokd::gateway

#endif  // SERVICE_GATEWAY_NAME_SERVER_H_
