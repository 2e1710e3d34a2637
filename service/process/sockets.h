// Unix sockets in a folder. They are reached through the folder's descriptor,
// since a socket's path may have only 107 bytes. None of them blocks.

#ifndef SERVICE_PROCESS_SOCKETS_H_
#define SERVICE_PROCESS_SOCKETS_H_

#include "service/base/fd.h"

namespace grokd::process {

// If one fails, the result is not valid and errno says why.
Fd ListenIn(int folder, const char* name);
Fd ConnectIn(int folder, const char* name);
Fd Accept(int listener);

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_SOCKETS_H_
