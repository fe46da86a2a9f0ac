// What drivers before R515 lack.
#include <atomic>
#include <thread>

#include "machine.hpp"

namespace cuda_double {

DRIVER cuStreamWaitValue32_v2(Stream* stream, Address address, std::uint32_t value, unsigned flags) {
  if (!(stream = resolve(stream))) return kInvalidContext;
  auto* word = reinterpret_cast<std::uint32_t*>(Access()->reach(address, sizeof value));
  if (!word || flags != 0) return kInvalidValue;
  stream->enqueue([=] {
    while (static_cast<std::int32_t>(std::atomic_ref(*word).load() - value) < 0)
      std::this_thread::sleep_for(kLateness);
  });
  return kSuccess;
}

}  // namespace cuda_double
