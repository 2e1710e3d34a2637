// Writing the JSON that the CLI takes. Boost.JSON keeps the order of an
// object's members, which matters in a schema.

#ifndef SERVICE_GROK_JSON_WRITER_H_
#define SERVICE_GROK_JSON_WRITER_H_

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "boost/json/array.hpp"
#include "boost/json/object.hpp"
#include "boost/json/serialize.hpp"
#include "boost/json/value.hpp"
#include "turn_spec.pb.h"

namespace grokd::grok {

// Nothing if `text` is not JSON, or is nested more deeply than simdjson allows.
std::optional<boost::json::value> ParseJson(absl::string_view text);

// The content blocks of a prompt: `text`, and then the turn's images.
boost::json::array PromptBlocks(const std::string& text,
                                const terms::TurnSpec& spec);

// The text of a file for --agent or --agent-profile, which adds `fields` to an
// agent that has the CLI's usual tools.
std::string AgentFile(boost::json::object fields);

}  // namespace grokd::grok

#endif  // SERVICE_GROK_JSON_WRITER_H_
