#ifndef SERVICE_TURNS_RUNTIME_H_
#define SERVICE_TURNS_RUNTIME_H_

#include <memory>

#include "service/async/loop.h"
#include "service/events/event_log.h"
#include "service/grok/cli.h"
#include "service/process/supervisor.h"
#include "service/sandbox/policy.h"
#include "service/store/store.h"
#include "service/terms/defaults.h"
#include "service/turns/secrets.h"
#include "service/workspace/directories.h"

namespace grokd::turns {

// The parts of the service that turns and jobs are run with. They outlive both.
struct Runtime {
  Loop& loop;
  store::Store& store;
  events::EventLog& events;
  process::Supervisor& supervisor;
  grok::Cli& cli;
  terms::Defaults defaults;
  Path cgroups;  // Where keepers make their cgroups. Empty if they cannot.
  std::shared_ptr<Secrets> secrets = std::make_shared<Secrets>(
      loop, store, cli.installation().data_dir / "secrets");
  const workspace::Directories& directories = cli.installation().directories;
  const sandbox::Policy& sandbox = cli.installation().sandbox;
};

}  // namespace grokd::turns

#endif  // SERVICE_TURNS_RUNTIME_H_
