#include "comm/harness.hpp"
#include "datatype/constructors.hpp"

namespace shoal::test {
namespace {

constexpr int kLengths[] = {0, 1, 7, 300, 5000, 400'000};
constexpr int kLarge = 400'000;  // ints; more than the simulated transport takes in without a receive

std::vector<int> pattern(int length, int start) {
  std::vector<int> values(length);
  std::iota(values.begin(), values.end(), start * 1'000'000);
  return values;
}

void expect_message(Communicator& comm, int source, int tag, const std::vector<int>& expected) {
  std::vector<int> data(expected.size());
  Status status;
  expect_ok(receive(comm, {buffer_of(data), source, tag}, status));
  EXPECT_TRUE(data == expected) << "tag " << tag;
}

void barrier(Communicator& comm) {
  coll::Call call{coll::Kind::barrier};
  expect_ok(run_collective(comm, call));
}

void expect_proc_null(const Status& status) {
  EXPECT_EQ(status.source, kProcNull);
  EXPECT_EQ(status.tag, kAnyTag);
  EXPECT_EQ(status.bytes, 0);
}

TEST(Sendrecv, EveryFormRotatesARing) {
  for (const int size : {1, 2, 5}) {
    run_job(size, size, [&](Process& process) {
      // Its ranks differ from the job's.
      const auto comm = value_of(comm_split(process.world(), 0, -process.rank()));
      const int next = (comm->rank() + 1) % size;
      const int previous = (comm->rank() + size - 1) % size;
      for (const int length : kLengths) {
        for (int form = 0; form < 4; ++form) {
          std::vector<int> sent = pattern(length, comm->rank());
          std::vector<int> received(length);
          const Half out{buffer_of(sent), next, form};
          const Half in{buffer_of(received), previous, kAnyTag};
          Status status;
          if (form == 0) expect_ok(sendrecv(*comm, out, in, status));
          if (form == 1) status = wait_for(process, *isendrecv(*comm, out, in));
          if (form == 2) expect_ok(sendrecv_replace(*comm, out, previous, kAnyTag, status));
          if (form == 3)
            status = wait_for(process, *value_of(isendrecv_replace(*comm, out, kAnySource, form)));
          EXPECT_TRUE((form < 2 ? received : sent) == pattern(length, previous)) << form << " " << length;
          EXPECT_EQ(status.source, previous);
          EXPECT_EQ(status.tag, form);
          EXPECT_EQ(status.bytes, in.buffer.bytes);
        }
      }
    });
  }
}

TEST(Sendrecv, ReportsTruncation) {
  run_job(1, 1, [](Process& process) {
    const std::vector<int> sent(kLarge);
    int received = 0;
    const Half out{buffer_of(sent), 0, 0};
    const Half in{buffer_of(received), 0, 0};
    Status status;
    EXPECT_EQ(sendrecv(process.self(), out, in, status).kind(), ErrorClass::truncate);
    const Ref<Request> request = isendrecv(process.self(), out, in);
    process.engine.wait_until([&] { return request->complete; });
    EXPECT_EQ(request->error.kind(), ErrorClass::truncate);
  });
}

TEST(ProcNull, CompletesEveryCallAtOnce) {
  run_job(1, 1, [](Process& process) {
    Communicator& world = process.world();
    int value = 5;
    const Half nobody{buffer_of(value), kProcNull, 3};
    expect_ok(send(world, nobody, p2p::Mode::synchronous));
    expect_ok(bsend(world, nobody));
    EXPECT_TRUE(isend(world, nobody)->complete);
    Status statuses[3];
    expect_ok(receive(world, nobody, statuses[0]));
    expect_ok(sendrecv_replace(world, nobody, kProcNull, 0, statuses[1]));
    expect_ok(mrecv(value_of(mprobe(world, kProcNull, 0)).message, nobody.buffer, statuses[2]));
    for (const Status& status : statuses) expect_proc_null(status);
    expect_proc_null(value_of(probe(world, kProcNull, 0)));
    expect_proc_null(value_of(iprobe(world, kProcNull, 0)).value());
    const Ref<Request> persistent = recv_init(world, nobody);
    EXPECT_FALSE(persistent->active);
    persistent->start();
    for (const Ref<Request>& request :
         {irecv(world, nobody), isendrecv(world, nobody, nobody), imrecv({}, nobody.buffer), persistent})
      expect_proc_null(wait_for(process, *request));
    EXPECT_EQ(value, 5);
  });
}

TEST(Probe, AClaimedMessageIsHiddenFromOtherReceives) {
  run_job(2, 1, [](Process& process) {
    Communicator& world = process.world();
    for (const int length : kLengths) {
      const std::vector<int> first = pattern(length, 1);
      const std::vector<int> second = pattern(length, 2);
      if (process.rank() == 1) {
        const Ref<Request> sending = isend(world, {buffer_of(first), 0, 4});
        expect_ok(send(world, {buffer_of(second), 0, 4}));
        wait_for(process, *sending);
        continue;
      }
      EXPECT_EQ(value_of(probe(world, kAnySource, kAnyTag)).bytes, buffer_of(first).bytes);
      EXPECT_FALSE(value_of(iprobe(world, 1, 5)));
      const Claimed claimed = value_of(improbe(world, 1, 4)).value();
      EXPECT_EQ(claimed.status.source, 1);
      expect_message(world, 1, 4, second);
      std::vector<int> data(length);
      const Ref<Request> receiving = imrecv(claimed.message, buffer_of(data));
      EXPECT_EQ(receiving->owner.get(), &world);
      wait_for(process, *receiving);
      EXPECT_TRUE(data == first);
    }
  });
}

TEST(Bsend, FitsAsManyBytesAsWereAttachedWhateverOrderTheyLeaveIn) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    run_job(1, seed, [&](Process& process) {
      constexpr int kRoom = 4 * kLarge;
      std::vector<int> space(kRoom + 1, -1);
      expect_ok(process.send_buffer.attach({space.data(), kRoom * Bytes{sizeof(int)}}));
      std::mt19937 random(seed);
      std::vector<std::pair<int, int>> pending;  // tag and length
      int used = 0;
      const auto receive_any = [&] {
        const auto chosen = pending.begin() + static_cast<int>(random() % pending.size());
        expect_message(process.self(), 0, chosen->first, pattern(chosen->second, chosen->first));
        used -= chosen->second;
        pending.erase(chosen);
      };
      for (int tag = 0; tag < 20; ++tag) {
        const int length = static_cast<int>(random() % (tag % 3 ? 2 * kLarge : 50));
        while (used + length > kRoom) receive_any();
        expect_ok(bsend(process.self(), {buffer_of(pattern(length, tag)), 0, tag}));
        pending.emplace_back(tag, length);
        used += length;
      }
      while (!pending.empty()) receive_any();
      EXPECT_EQ(value_of(process.send_buffer.detach()).address, space.data());
      EXPECT_NE(space.front(), -1);
      EXPECT_EQ(space.back(), -1);
    });
  }
}

TEST(Bsend, DetachingFreeingAndFinalizingDeliverWhatIsBuffered) {
  std::vector<int> space(kLarge);
  run_job(2, 1, [&](Process& process) {
    Communicator& world = process.world();
    const auto comm = value_of(comm_dup(world));
    if (process.rank() == 1) {
      barrier(world);
      for (int tag = 0; tag < 4; ++tag)
        expect_message(tag == 2 ? *comm : world, 0, tag, pattern(kLarge, tag));
      return;
    }
    const SendBuffer::Space all{space.data(), buffer_of(space).bytes};
    const auto post = [](Communicator& on, int tag) {
      expect_ok(bsend(on, {buffer_of(pattern(kLarge, tag)), 1, tag}));
    };
    expect_ok(process.send_buffer.attach(all));
    post(world, 0);
    expect_error(bsend(world, {buffer_of(space), 1, 9}), ErrorClass::buffer, "0 of 1600000 bytes free");
    const Ref<Request> flushed = process.send_buffer.iflush(nullptr);
    EXPECT_FALSE(flushed->complete);
    barrier(world);
    wait_for(process, *flushed);
    post(world, 1);
    value_of(process.send_buffer.detach());
    expect_ok(comm->send_buffer.attach(all));
    post(*comm, 2);
    expect_ok(comm->free());
    space.assign(kLarge, 0);
    expect_ok(process.send_buffer.attach({.automatic = true}));
    post(world, 3);
  });
}

TEST(Bsend, APersistentSendPacksAtEachStartAndKeepsItsType) {
  run_job(1, 1, [](Process& process) {
    auto strided = value_of(type_vector(Form::plain, 2000, 1, 2, process.builtins[Builtin::int_]));
    strided->commit();
    std::vector<int> data(4000);
    const Ref<Request> request =
        bsend_init(process.self(), {Buffer::of(data.data(), 1, strided.get()), 0, 0});
    strided = {};
    request->start();
    expect_error(request->error, ErrorClass::buffer, "no buffer is attached");

    expect_ok(process.send_buffer.attach({.automatic = true}));
    expect_error(process.send_buffer.attach({}), ErrorClass::buffer, "attached already");
    for (int round = 0; round < 3; ++round) {
      for (int i = 0; i < 2000; ++i) data[2 * i] = round * 1'000'000 + i;
      request->start();
      wait_for(process, *request);
    }
    for (int round = 0; round < 3; ++round) expect_message(process.self(), 0, 0, pattern(2000, round));
  });
}

}  // namespace
}  // namespace shoal::test
