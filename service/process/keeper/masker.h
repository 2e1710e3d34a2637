#ifndef SERVICE_PROCESS_KEEPER_MASKER_H_
#define SERVICE_PROCESS_KEEPER_MASKER_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "service/process/keeper_options.h"

namespace grokd::process {

// Replaces each secret's value in a stream with "[secret NAME]", however the
// stream is cut into reads. Values that overlap are replaced as one.
class Masker {
 public:
  // `secrets` must outlive it.
  explicit Masker(const Environment& secrets) : secrets_(secrets) {}

  // What can be passed on now. An end that could begin a secret is held back.
  // The result lasts until the next call, and no longer than `bytes`.
  std::string_view Mask(std::string_view bytes);

  // What was held back, at the end of the stream.
  std::string_view Finish() { return Release(held_.size()); }

 private:
  // Where the earliest secret could begin that has not all arrived.
  size_t FindUnfinished() const;
  // Masks and removes the first `size` bytes that are held.
  std::string_view Release(size_t size);

  const Environment& secrets_;
  std::string held_;
  size_t hidden_ = 0;  // How many of them are in a value already replaced.
  std::string masked_;
};

}  // namespace grokd::process

#endif  // SERVICE_PROCESS_KEEPER_MASKER_H_
