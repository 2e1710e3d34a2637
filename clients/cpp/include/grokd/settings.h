// Where the service is, and how to get in.

#ifndef GROKD_SETTINGS_H_
#define GROKD_SETTINGS_H_

#include <string>

#include "absl/time/time.h"

namespace grokd {

// Text is trimmed, and empty means unset.
struct ClientSettings {
  // Reads the variables that are named below.
  static ClientSettings FromEnvironment();

  // GROKD_ADDRESS. One of:
  //   unix:PATH, /PATH, ./PATH   a socket
  //   https://HOST:PORT          TLS
  //   http://HOST:PORT           plaintext
  //   HOST:PORT                  TLS, unless HOST is loopback and no CA or
  //                              certificate is set
  // Unset means grokd.sock in DefaultDataDirectory().
  std::string address;

  std::string token;       // GROKD_TOKEN.
  std::string token_file;  // GROKD_TOKEN_FILE. Read if `token` is unset.

  // PEM files.
  std::string ca_file;      // GROKD_CA_FILE. Unset means the system's roots.
  std::string client_cert;  // GROKD_CLIENT_CERT.
  std::string client_key;   // GROKD_CLIENT_KEY.

  // How long a call goes on retrying a service that has become unavailable.
  // By default a turn outlives its service by 2 minutes, and this is longer.
  absl::Duration patience = absl::Seconds(150);
  // The same, for a service that has never answered this client.
  absl::Duration first_patience = absl::Seconds(2);
};

// $XDG_STATE_HOME/grokd, or else ~/.local/state/grokd. Empty with no $HOME.
std::string DefaultDataDirectory();

}  // namespace grokd

#endif  // GROKD_SETTINGS_H_
