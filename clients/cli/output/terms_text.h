#ifndef CLIENTS_CLI_OUTPUT_TERMS_TEXT_H_
#define CLIENTS_CLI_OUTPUT_TERMS_TEXT_H_

#include <string>
#include <utility>
#include <vector>

#include "clients/cli/output/table.h"
#include "grokd/v1/session.pb.h"

namespace grokd::cli {

// A name and a value for each term that is set, for PrintFacts. They come from
// the message's descriptor, so a new field of Terms needs no change here.
std::vector<std::pair<std::string, Cell>> DescribeTerms(const v1::Terms& terms);

}  // namespace grokd::cli

#endif  // CLIENTS_CLI_OUTPUT_TERMS_TEXT_H_
