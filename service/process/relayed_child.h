#ifndef SERVICE_PROCESS_RELAYED_CHILD_H_
#define SERVICE_PROCESS_RELAYED_CHILD_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "boost/asio/posix/stream_descriptor.hpp"
#include "service/process/children.h"
#include "service/process/frames.h"
#include "service/process/supervisor.h"

namespace grokd::process {

// The service's end of a relay's socket: see keeper_protocol.h.
class RelayedChild final : public Child,
                           public std::enable_shared_from_this<RelayedChild> {
 public:
  RelayedChild(Loop& loop, Children& children, Path folder);

  // For a relay that this service is about to start, and then has.
  void Connect(Fd socket, std::string note);
  void OnSpawned(pid_t keeper);

  // For one that an earlier service started. Returns false if the folder is of
  // one that never ran its program, or has been released.
  Task<bool> Reattach();

  absl::string_view Read() override;
  int64_t bytes_read() const override { return bytes_read_; }
  void Write(const std::string& key, absl::string_view bytes) override;
  bool HasWritten(const std::string& key) const override {
    return keys_.contains(key);
  }
  void SaveNote(std::string note, int64_t stored_bytes) override;
  const std::string& note() const override { return note_; }
  void DetachCommand(pid_t pid) override;
  void ResetOutputCount() override { Send(FrameType::kNewTurn); }
  void End(Reach reach) override;
  void Release() override;
  bool HasUnreadInput() const override { return has_unread_input_; }
  std::vector<pid_t> ListProcesses() const override;
  const Path& folder() const override { return folder_; }
  bool done() const override { return exit_ && output_.empty(); }
  const std::optional<Exit>& exit() const override { return exit_; }
  bool was_abandoned() const override { return was_abandoned_; }
  const std::string& errors() const override { return errors_; }
  Signal& changed() override { return changed_; }

 private:
  using Socket = boost::asio::posix::stream_descriptor;

  void When(Socket::wait_type is_ready, void (RelayedChild::*handler)());
  void Listen();
  void OnReadable();
  bool ReadFrames(int fd);
  void OnFrame(FrameType type, std::string_view bytes);
  void Send(FrameType type, std::string_view head = {},
            std::string_view rest = {});
  void Flush();
  void KillKeeper();
  static Task<> Lose(std::shared_ptr<RelayedChild> self);

  Loop& loop_;
  Children& children_;
  const Path folder_;
  pid_t keeper_ = 0;
  Socket socket_;
  Inbox inbox_;
  Outbox outbox_;
  bool is_listening_ = false;
  bool awaits_hello_ = false;
  bool is_unreadable_ = false;          // It speaks another version.
  std::shared_ptr<void> keeper_timer_;  // Set by End.

  std::string note_;
  std::set<std::string> keys_;
  std::string output_;
  int64_t bytes_read_ = 0;
  std::string errors_;
  std::optional<Exit> exit_;
  bool was_abandoned_ = false;
  bool has_unread_input_ = false;
  Signal changed_;
};

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_RELAYED_CHILD_H_
