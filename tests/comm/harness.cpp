#include "comm/harness.hpp"

namespace shoal::test {

void run_job(sim::Cluster cluster, unsigned seed, const std::function<void(Process&)>& body) {
  sim::run(cluster, seed, [&](shm::Host& host, const shm::Tuning& tuning) {
    const auto process = std::make_unique<Process>(host, tuning);
    body(*process);
    expect_ok(process->finalize());
  });
}

void expect_ok(const Error& error) { EXPECT_FALSE(error) << error.message(); }

void expect_error(const Error& error, ErrorClass kind, std::string_view words) {
  EXPECT_EQ(static_cast<int>(error.kind()), static_cast<int>(kind)) << words << ": " << error.message();
  EXPECT_NE(error.message().find(words), std::string_view::npos) << words << ": " << error.message();
}

Ranks first_ranks(int count) {
  Ranks ranks(count);
  std::iota(ranks.begin(), ranks.end(), 0);
  return ranks;
}

Ranks shuffled_ranks(int count, std::mt19937& random) {
  Ranks ranks = first_ranks(count);
  std::shuffle(ranks.begin(), ranks.end(), random);
  return ranks;
}

Status wait_for(Process& process, Request& request) {
  process.engine.wait_until([&] { return request.complete; });
  request.active = false;
  expect_ok(request.error);
  return request.status;
}

void expect_communicator(Communicator& comm, const Ranks& local, const Ranks& remote) {
  const int self = comm.process.rank();
  ASSERT_EQ(*comm.group()->members(), local);
  ASSERT_EQ(comm.inter(), !remote.empty());
  if (comm.inter()) {
    ASSERT_EQ(*value_of(comm.remote_group())->members(), remote);
  }
  ASSERT_EQ(local.at(comm.rank()), self);

  const Ranks& peers = comm.inter() ? remote : local;
  Ranks gathered(peers.size());
  Datatype* type = &comm.process.builtins[Builtin::int_];
  coll::Call call{coll::Kind::allgather, {&self, 1, type}, {gathered.data(), 1, type}};
  expect_ok(run_collective(comm, call));
  EXPECT_EQ(gathered, peers);

  const int common = std::min(comm.size(), comm.peer_count());
  if (comm.rank() >= common) return;
  const int from = (comm.rank() + common - 1) % common;
  int received = -1;
  Status status;
  expect_ok(sendrecv(comm, {buffer_of(self), (comm.rank() + 1) % common, 1},
                     {buffer_of(received), kAnySource, kAnyTag}, status));
  EXPECT_EQ(status.source, from);
  EXPECT_EQ(received, peers[from]);
}

}  // namespace shoal::test
