#include "service/grok/installation.h"

namespace grokd::grok {

// The CLI's setting for this, `[auth] preferred_method`, is not among those
// that it takes from the environment.
void UseOnlyKey(const std::string& key, Installation& installation) {
  process::Environment& environment = installation.environment;
  environment["XAI_API_KEY"] = key;
  environment["GROK_AUTH_PATH"] = installation.Scratch() / "no-sign-in.json";
  environment.erase("GROK_AUTH");
  environment.erase("GROK_AUTH_PROVIDER_COMMAND");
}

}  // namespace grokd::grok
