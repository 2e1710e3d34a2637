#include "service/events/usage.h"

namespace grokd::events {
namespace {

constexpr double kTicksPerDollar = 1e10;

bool HasUnknownCost(const v1::Usage& usage) {
  return !usage.has_cost_usd_ticks() &&
         (usage.total_tokens() > 0 || usage.incomplete());
}

// Wraps, where a signed sum of absurd counts would be undefined.
int64_t Sum(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + b);
}

}  // namespace

void SetCost(v1::Usage& usage, int64_t ticks) {
  usage.set_cost_usd_ticks(ticks);
  usage.set_cost_usd(static_cast<double>(ticks) / kTicksPerDollar);
}

void AddUsage(v1::Usage& total, const v1::Usage& more) {
  if (HasUnknownCost(total) || HasUnknownCost(more)) {
    total.clear_cost_usd_ticks();
    total.clear_cost_usd();
  } else if (more.has_cost_usd_ticks()) {
    SetCost(total, Sum(total.cost_usd_ticks(), more.cost_usd_ticks()));
  }
  total.set_input_tokens(Sum(total.input_tokens(), more.input_tokens()));
  total.set_output_tokens(Sum(total.output_tokens(), more.output_tokens()));
  total.set_cache_read_input_tokens(
      Sum(total.cache_read_input_tokens(), more.cache_read_input_tokens()));
  total.set_cache_creation_input_tokens(Sum(
      total.cache_creation_input_tokens(), more.cache_creation_input_tokens()));
  total.set_reasoning_tokens(
      Sum(total.reasoning_tokens(), more.reasoning_tokens()));
  total.set_total_tokens(Sum(total.total_tokens(), more.total_tokens()));
  total.set_incomplete(total.incomplete() || more.incomplete());
}

}  // namespace grokd::events
