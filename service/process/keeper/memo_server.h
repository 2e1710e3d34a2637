#ifndef SERVICE_PROCESS_KEEPER_MEMO_SERVER_H_
#define SERVICE_PROCESS_KEEPER_MEMO_SERVER_H_

#include <fcntl.h>
#include <unistd.h>

#include <string>
#include <tuple>

#include "service/base/fd.h"
#include "service/process/keeper/poller.h"
#include "service/process/keeper_options.h"
#include "service/process/sockets.h"

namespace grokd::process {

// Holds for the next service what must not be on disk: see KeeperOptions.
class MemoServer {
 public:
  explicit MemoServer(const KeeperOptions& options)
      : path_(options.memo_socket), memo_(options.memo) {
    if (path_.empty()) return;
    const size_t slash = path_.rfind('/');
    const Fd folder(open(path_.substr(0, slash).c_str(), O_PATH | O_CLOEXEC));
    listener_ = ListenIn(folder.get(), &path_[slash + 1]);
  }
  ~MemoServer() {
    if (listener_.valid()) unlink(path_.c_str());
  }

  void Watch(Poller& poller) const { poller.WatchInput(listener_.get()); }

  // A memo fits in a socket's buffer.
  void Update(const Poller& poller) const {
    if (!poller.HasInput(listener_.get())) return;
    const Fd service = Accept(listener_.get());
    std::ignore = write(service.get(), memo_.data(), memo_.size());
  }

 private:
  const std::string path_;
  const std::string memo_;
  Fd listener_;
};

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_KEEPER_MEMO_SERVER_H_
