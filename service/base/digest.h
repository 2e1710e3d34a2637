#ifndef SERVICE_BASE_DIGEST_H_
#define SERVICE_BASE_DIGEST_H_

#include <string>

#include "google/protobuf/message_lite.h"

namespace grokd {

// A SHA-256 digest that equal messages share.
std::string Digest(const google::protobuf::MessageLite& message);

}  // namespace grokd

#endif  // SERVICE_BASE_DIGEST_H_
