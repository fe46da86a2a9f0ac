// A simulated rank below the communicator layer, and data whose every byte can be predicted.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "coll/collectives.hpp"
#include "datatype/builtins.hpp"
#include "datatype/constructors.hpp"
#include "sim/simulator.hpp"

namespace shoal::sim {

struct Rank {
  Rank(shm::Host& host, const shm::Tuning& tuning) : engine(host, tuning), rank(host.rank), size(host.size) {
    auto members = std::make_shared<std::vector<int>>(size);
    std::iota(members->begin(), members->end(), 0);
    world = make_ref<coll::Team>(engine, coll::Charter::world(engine), members, rank);
  }

  void wait(const Request& request) {
    engine.wait_until([&] { return request.complete; });
  }
  void barrier() { EXPECT_FALSE(coll::run(*world, {coll::Kind::barrier})); }

  // `type`, with a gap of its own size after each element.
  Ref<Datatype> gapped(Datatype& type) {
    Ref<Datatype> result = *type_resized(Form::plain, type, 0, 2 * type.extent());
    result->commit();
    return result;
  }

  Builtins types;
  p2p::Engine engine;
  Ref<coll::Team> world;
  const int rank;
  const int size;
};

// Every rank ends with a barrier, as MPI_Finalize does.
inline void run_ranks(Cluster cluster, std::uint64_t seed, const std::function<void(Rank&)>& program) {
  run(cluster, seed, [&](shm::Host& host, const shm::Tuning& tuning) {
    Rank rank(host, tuning);
    program(rank);
    rank.barrier();
    rank.engine.leave();
  });
}

inline std::uint64_t mix(std::uint64_t a, std::uint64_t b, std::uint64_t c = 0) {
  std::uint64_t x = ((a + 1) * 0x9e3779b97f4a7c15 + b) * 0xbf58476d1ce4e5b9 + c;
  x = (x ^ x >> 31) * 0x94d049bb133111eb;
  return x ^ x >> 29;
}

// Zero, small, large, or within a few of a power of two, which all protocol boundaries are.
inline Count draw_size(std::uint64_t random, Count most) {
  const Count power = Count{1} << (random >> 8) % std::bit_width(static_cast<std::uint64_t>(most));
  const auto noise = static_cast<Count>(random >> 16);
  if (random % 8 == 0) return 0;
  return std::clamp(random % 8 < 4 ? power + noise % 3 - 1 : power + noise % power, Count{0}, most);
}

}  // namespace shoal::sim
