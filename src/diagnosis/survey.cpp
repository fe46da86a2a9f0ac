#include "diagnosis/survey.hpp"

#include <algorithm>

namespace shoal::diagnosis {

std::vector<Sighting> Surveyor::survey(const Errands& errands, shm::Nanoseconds now) {
  std::vector<Sighting> sightings;
  for (int rank = 0; rank < observer_.size(); ++rank) {
    const Page* page = observer_.page(rank);
    if (!page) continue;
    const auto among = [&](const std::vector<int>& ranks) {
      return std::binary_search(ranks.begin(), ranks.end(), rank);
    };
    if (among(errands.must_buffer)) page->must_buffer = true;
    Sighting sighting{.rank = rank, .looks = page->looks.load(), .age = now - page->stalled_at};
    sighting.epoch = page->epoch.load();
    if (sighting.epoch % 2 == 0) continue;
    if (std::uint64_t& told = told_[rank]; told != sighting.epoch) {
      std::optional<Published> published = observer_.published(rank);
      if (!published) continue;
      told = sighting.epoch = published->epoch;
      sighting.age = now - published->since;
      sighting.stall = std::move(published->stall);
    }
    sighting.excused = !among(errands.suspects) || excused_(rank);
    if (errands.wake && among(errands.suspects)) shm::wake_sleepers(observer_.bell(rank).word);
    sightings.push_back(std::move(sighting));
  }
  return sightings;
}

}  // namespace shoal::diagnosis
