// Each rank is a process of the trace, and each call a slice on its thread. Both are numbered afresh, since
// the numbers of different hosts may collide, and from 1, since 0 is the kernel's.
#include <nlohmann/json.hpp>

#include "explain/terminal.hpp"
#include "job/system.hpp"
#include "profile/output.hpp"

namespace shoal::profile {

bool write_trace(int file, const Analysis& job, const diagnosis::Scene& scene) {
  const auto quoted = [](const std::string& words) { return nlohmann::json(words).dump(); };
  const auto microseconds = [](shm::Nanoseconds time) { return 1e6 * seconds(time); };
  int threads = job.size();
  for (int number = 0; number < job.size(); ++number) {
    const Rank& rank = job.ranks[number];
    std::string events = number == 0 ? "{\"traceEvents\":[\n" : ",\n";
    events += text(R"({{"ph":"M","name":"process_name","pid":{},"args":{{"name":{}}}}})", number + 1,
                   quoted(text("rank {}{}{}", number, rank.host.empty() ? "" : " on ", rank.host)));
    std::map<diagnosis::Address, std::string> places;
    for (const auto& [address, place] : rank.places)
      places[address] = text(R"(,"site":{})", quoted(explain::printable(place)));
    std::map<int, int> thread_numbers;
    for (const auto& [call, start, thread, peer] :
         rank.profile ? rank.profile->spans : std::span<const diagnosis::Span>()) {
      int& tid = thread_numbers[thread];
      if (tid == 0) tid = thread_numbers.size() == 1 ? number + 1 : ++threads;
      const double waiting = microseconds(call.spent.waiting);
      events += text(
          ",\n"
          R"({{"ph":"X","name":"{}","pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},)"
          R"("args":{{"waiting_us":{:.3f},"bytes":{}{}{}}}}})",
          function_of(scene, call), number + 1, tid, 1e6 * rank.start + microseconds(start),
          microseconds(call.spent.transfer) + waiting, waiting, call.bytes,
          peer < 0 ? "" : text(R"(,"peer":{})", peer), places[call.address]);
    }
    if (!job::write_all(file, events)) return false;
  }
  return job::write_all(file, "\n]}\n");
}

}  // namespace shoal::profile
