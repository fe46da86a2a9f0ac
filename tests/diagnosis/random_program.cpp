#include "diagnosis/random_program.hpp"

#include <deque>

#include "coll/roles.hpp"
#include "comm/collectives.hpp"
#include "comm/constructors.hpp"
#include "comm/messages.hpp"
#include "sim/rank.hpp"

namespace shoal::test {
namespace {

using coll::Kind;
using p2p::Mode;

constexpr int kPlantedTag = 1 << 20;

void check(const Error& error) { EXPECT_FALSE(error) << error.message(); }

// Every rank draws the same numbers, whether or not a step concerns it.
class Player {
 public:
  Player(RandomProgram& program, Process& process)
      : program_(program), process_(process), engine_(process.engine), me_(process.rank()) {}

  void play() {
    const Ref<Communicator> half = *comm_split(process_.world(), me_ % 2, me_);
    const bool aside = program_.has_bystander && me_ == program_.ranks - 1;
    const Ref<Communicator> culprits = *comm_split(process_.world(), aside, me_);
    for (int step = 0; step < program_.steps; ++step) {
      program_.progress[me_] = step;
      random_.seed(sim::mix(program_.seed, step));
      if (step == program_.planted_at) {
        // NOLINTNEXTLINE(bugprone-infinite-loop)
        while (aside) engine_.test([] { return false; });
        if (!plant(*culprits)) break;
      }
      take_step(step, draw(3) == 0 ? *half : process_.world());
    }
    wait(false);
    program_.progress[me_] = program_.steps;
    check(process_.finalize());
  }

 private:
  int draw(int bound) { return static_cast<int>(random_() % bound); }

  Buffer fresh(Bytes bytes) { return Buffer::raw(buffers_.emplace_back(bytes + 1).data(), bytes); }

  void keep(Ref<Request> request) {
    if (request) pending_.push_back(std::move(request));
  }

  void wait(bool any) {
    const auto complete = [](const Ref<Request>& request) { return request->complete; };
    if (pending_.empty()) return;
    engine_.wait_until(
        [&] {
          return any ? std::any_of(pending_.begin(), pending_.end(), complete)
                     : std::all_of(pending_.begin(), pending_.end(), complete);
        },
        [&](diagnosis::Wait& wait) {
          wait.any = any;
          for (const Ref<Request>& request : pending_) request->explain(wait);
        });
    for (const Ref<Request>& request : pending_) check(request->error);
    std::erase_if(pending_, complete);
  }

  void take_step(int step, Communicator& comm) {
    const int what = draw(16);
    if (what < 7) return message(comm, step);
    if (what < 11) return collective(comm);
    if (draw(program_.ranks) != me_) return;
    if (what < 13) return wait(draw(2));
    for (int turns = draw(600); turns > 0; --turns) engine_.node.host.yield();
  }

  void message(Communicator& comm, int tag) {
    const Bytes bytes = sim::draw_size(random_(), 16 * kKiB);
    const int from = draw(comm.size());
    const int to = draw(comm.size());
    const Mode mode = draw(2) ? Mode::standard : Mode::synchronous;
    const bool send_blocks = from != to && draw(2);
    const int source = draw(3) == 0 ? kAnySource : from;
    const int form = draw(4);
    if (comm.rank() == from) {
      const Half out{fresh(bytes), to, tag};
      send_blocks ? check(send(comm, out, mode)) : keep(isend(comm, out, mode));
    }
    if (comm.rank() != to) return;
    const Half in{fresh(bytes), source, tag};
    Status status;
    if (form == 0) (void)probe(comm, source, tag);
    if (form == 1) return keep(irecv(comm, in));
    if (form == 2) return keep(isendrecv(comm, {{}, kProcNull, 0}, in));
    check(receive(comm, in, status));
  }

  coll::Call call_of(Communicator& comm, Kind kind, Count count, int root) {
    Datatype* type = &process_.builtins[Builtin::int_];
    const auto side = [&] { return coll::Side{fresh(count * type->size() * comm.size()).data, count, type}; };
    return {kind, side(), side(), coll::has_root(kind) ? root : 0, &process_.op(OpKind::sum)};
  }

  void collective(Communicator& comm) {
    constexpr std::array kKinds{Kind::barrier,  Kind::bcast,  Kind::gather,    Kind::scatter, Kind::allgather,
                                Kind::alltoall, Kind::reduce, Kind::allreduce, Kind::scan,    Kind::exscan};
    const Kind kind = kKinds[draw(kKinds.size())];
    const Count count = sim::draw_size(random_(), 1024);
    coll::Call call = call_of(comm, kind, count, draw(comm.size()));
    // A bystander would keep nonblocking ones alive for ever, and with them their ranks.
    const int form = program_.has_bystander ? 0 : draw(4);
    if (form < 2) return check(run_collective(comm, call));
    if (form == 2) return keep(*start_collective(comm, call));
    Ref<Request> persistent = *prepare_collective(comm, call);
    persistent->start();
    keep(std::move(persistent));
  }

  // Returns false if this rank is to finalize at once.
  bool plant(Communicator& comm) {
    wait(false);
    const int rank = comm.rank();
    const int cycle = 2 + draw(comm.size() - 1);
    const Half next{fresh(8), (rank + 1) % cycle, kPlantedTag};
    const Half wildcard{fresh(8), kAnySource, kPlantedTag};
    coll::Call all = call_of(comm, draw(2) ? Kind::allreduce : Kind::alltoall, 1 + draw(300), 0);
    coll::Call barrier{Kind::barrier};
    Status status;
    switch (draw(7)) {
      case 0:  // all receive first
        if (rank < cycle) check(receive(comm, next, status));
        break;
      case 1:  // all send first
        if (rank < cycle) check(send(comm, next, Mode::synchronous));
        break;
      case 2:  // the wrong tag
        if (rank == 1) keep(isend(comm, {fresh(8), 0, kPlantedTag + 1}));
        if (rank == 0) (void)probe(comm, 1, kPlantedTag);
        break;
      case 3:  // nobody sends
        if (rank >= cycle) break;
        keep(irecv(comm, wildcard));
        keep(irecv(comm, next));
        wait(draw(2));
        break;
      case 4:  // one collective fewer
        if (rank == 0) return false;
        check(run_collective(comm, all));
        break;
      case 5:  // a message that comes only after a collective
        if (rank == 0) check(receive(comm, next, status));
        keep(*start_collective(comm, all));
        wait(false);
        break;
      default:  // collectives that never meet
        all.kind = Kind::alltoall;
        if (!engine_.strict()) check(run_collective(comm, rank == 0 ? barrier : all));
    }
    // The rest wait for the culprits, since otherwise a bystander could hold them up, and them the proof.
    check(receive(comm, {fresh(8), 0, kPlantedTag + 2}, status));
    return true;
  }

  RandomProgram& program_;
  Process& process_;
  p2p::Engine& engine_;
  const int me_;
  std::mt19937_64 random_;
  std::deque<std::vector<std::byte>> buffers_;
  std::vector<Ref<Request>> pending_;
};

}  // namespace

RandomProgram::RandomProgram(int ranks, std::uint64_t seed, bool planted)
    : ranks(ranks),
      seed(seed),
      steps(5 + static_cast<int>(sim::mix(seed, 0, 1) % 40)),
      planted_at(planted ? static_cast<int>(sim::mix(seed, 0, 2) % steps) : -1),
      has_bystander(planted && ranks > 2 && sim::mix(seed, 0, 3) % 3 == 0),
      progress(ranks) {}

void RandomProgram::run(Process& process) { Player(*this, process).play(); }

}  // namespace shoal::test
