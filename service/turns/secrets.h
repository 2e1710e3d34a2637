#ifndef SERVICE_TURNS_SECRETS_H_
#define SERVICE_TURNS_SECRETS_H_

#include <map>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "google/protobuf/map.h"
#include "service/async/loop.h"
#include "service/async/signal.h"
#include "service/base/files.h"
#include "service/process/keeper_options.h"
#include "service/store/store.h"
#include "turn_spec.pb.h"

namespace grokd::turns {

// The values of turns' `secrets`, which are only ever in memory. Use it from
// the loop.
//
// Before a request is admitted, each value in it is replaced by a random
// handle. So a TurnSpec can be stored, and passed to jobs and wake-ups, like
// any other. A keeper that is given secrets also holds them for the next
// service.
class Secrets {
 public:
  using Map = google::protobuf::Map<std::string, std::string>;

  // `sockets` is the folder in which those keepers listen.
  Secrets(Loop& loop, store::Store& store, Path sockets)
      : loop_(loop), store_(store), sockets_(std::move(sockets)) {}

  // Takes back what keepers hold. Await it before any work starts.
  Task<> Recover();

  // Replaces each value with one new handle, and returns that, or nothing if
  // there are no values. Follow it with KeepFor or Forget.
  std::string Take(Map& secrets);
  // Keeps them until that turn, its jobs and their wake-ups have ended.
  void KeepFor(const std::string& handle, const std::string& session_id,
               int turn);
  void Forget(const std::string& handle) { held_.erase(handle); }

  // Gives a keeper the secrets of `spec`. DATA_LOSS if they are gone.
  absl::Status GiveTo(process::KeeperOptions& keeper,
                      const terms::TurnSpec& spec,
                      const std::string& session_id) const;

  // Until `stop`, forgets within a second those that no work needs any more.
  Task<> KeepHouse(Flag& stop);

 private:
  struct Held {
    process::Environment values;
    std::string session_id;  // Empty until KeepFor.
    int turn = 0;
  };

  Loop& loop_;
  store::Store& store_;
  const Path sockets_;
  std::map<std::string, Held> held_;  // By handle.
  Signal added_;
};

}  // namespace grokd::turns

#endif  // SERVICE_TURNS_SECRETS_H_
