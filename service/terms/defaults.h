#ifndef SERVICE_TERMS_DEFAULTS_H_
#define SERVICE_TERMS_DEFAULTS_H_

#include <cstdint>

#include "grokd/v1/session.pb.h"

namespace grokd::terms {

// The operator's choice of terms, for work that names none.
struct Defaults {
  v1::Access access = v1::ACCESS_WORKSPACE;
  v1::NetworkMode network = v1::NETWORK_MODE_PUBLIC;
  int64_t memory_bytes = INT64_MAX;  // The flag's default suits the machine.
  int32_t processes = 2048;
  int64_t output_bytes = 512 << 20;
};

}  // namespace grokd::terms

#endif  // SERVICE_TERMS_DEFAULTS_H_
