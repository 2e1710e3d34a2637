#include "service/jobs/idleness.h"

namespace grokd::jobs {
namespace {

// Of one core. A dev server that polls for changes uses 1 or 2%.
constexpr double kIdleCpuShare = 0.03;

}  // namespace

bool Idleness::Add(const Sample& sample, absl::Duration period) {
  const auto age = [&](size_t index) {
    return absl::FromChrono(sample.time - samples_[index].time);
  };
  samples_.push_back(sample);
  while (samples_.size() > 1 && age(1) >= period) samples_.pop_front();
  const Sample& first = samples_.front();
  // The time falls if a process ends whose parent does not wait for it.
  return age(0) >= period && first.output_bytes == sample.output_bytes &&
         absl::AbsDuration(sample.cpu_time - first.cpu_time) <=
             age(0) * kIdleCpuShare;
}

}  // namespace grokd::jobs
