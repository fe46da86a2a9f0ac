// A random legal MPI program that checks all the data that it receives. It runs until it has taken STEPS
// steps and rank 0's input has ended.
//
//   traffic SEED STEPS host|gpu [memory|gpu-memory RANK STEP]
//
// With `gpu` each buffer is on the GPU or the host by chance. The last three words make that rank run short
// from that step on; step -1 is MPI_Init. Every rank draws the same numbers and takes its own part in each
// step, and no step depends on a later one.
#include <poll.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <random>

#include "faults/shortage.hpp"
#include "gpu/program/check.hpp"

void die(const std::string& why) {
  std::fprintf(stderr, "traffic: %s\n", why.c_str());
  std::_Exit(3);
}

namespace {

using Word = std::uint32_t;
using Words = std::vector<Word>;

constexpr Word kUntouched = 0xeeeeeeee;
constexpr int kStepsPerRound = 16;

struct Options {
  std::uint64_t seed;
  long steps;
  bool gpu;
  Resource lacking = Resource::none;  // on this rank
  long lacking_from = 0;

  Shortage shortage_in(long step) const {
    return {step >= lacking_from ? lacking : Resource::none, std::size_t{16} << seed % 16};
  }
};

// With one more word, which nothing may touch.
Data bytes_of(Words words) {
  words.push_back(kUntouched);
  const auto* first = reinterpret_cast<const std::uint8_t*>(words.data());
  return {first, first + words.size() * sizeof(Word)};
}

struct Operation {
  Operation(long step, const Words& sent, const Words& due, Memory from, Memory to)
      : step(step),
        expected(bytes_of(due)),
        out(bytes_of(sent), from),
        in(bytes_of(Words(due.size(), kUntouched)), to) {}

  long step;
  Data expected;
  Array out;
  Array in;
  MPI_Request request = MPI_REQUEST_NULL;
};

class Player {
 public:
  explicit Player(const Options& options) : options_(options) { MPI_Comm_rank(MPI_COMM_WORLD, &world_rank_); }

  long play() {
    for (bool more = true; more; more = end_round()) {
      random_.seed(options_.seed * 1'000'003 + step_);
      regroup();
      for (int turn = 0; turn < kStepsPerRound; ++turn, ++step_) take_step();
    }
    return step_;
  }

 private:
  int draw(int bound) { return static_cast<int>(random_() % bound); }

  void take_step() {
    comm_ = draw(3) == 0 ? part_ : MPI_COMM_WORLD;
    MPI_Comm_rank(comm_, &rank_);
    MPI_Comm_size(comm_, &size_);
    count_ = draw(1 << draw(18));
    memories_ = random_() >> 2 * (world_rank_ % 32);
    const int what = draw(32);
    if (what < 14) return message();
    if (what < 29) return collective();
    if (what < 31) return window();
    file();
  }

  // What that rank sends in this step, or one of its blocks.
  Words words_of(int rank, int block = 0) const {
    Words words(count_);
    Word next = static_cast<Word>(step_ * 7919 + rank * 104'729L + block * 1'299'709L);
    for (Word& word : words) word = next = next * 1'664'525 + 1'013'904'223;
    return words;
  }

  template <class Block>
  Words for_each_rank(const Block& block) const {
    Words all;
    for (int rank = 0; rank < size_; ++rank)
      for (const Word word : block(rank)) all.push_back(word);
    return all;
  }

  Words sum_of_first(int ranks) const {
    Words sum(count_);
    for (int rank = 0; rank < ranks; ++rank) {
      const Words words = words_of(rank);
      for (int i = 0; i < count_; ++i) sum[i] += words[i];
    }
    return sum;
  }

  // `call` gets a buffer that holds `sent`, one that must hold `due` by the end of the round, and a request.
  template <class Call>
  void perform(const Words& sent, const Words& due, const Call& call) {
    const auto memory = [&](int bit) {
      return options_.gpu && memories_ & bit ? Memory::device : Memory::host;
    };
    Operation& operation = operations_.emplace_back(step_, sent, due, memory(1), memory(2));
    const Shortage shortage = options_.shortage_in(step_);
    call(operation.out.at(), operation.in.at(), &operation.request);
  }

  void message() {
    const int from = draw(size_);
    const int to = draw(size_);
    const int form = draw(3);
    const int source = draw(3) == 0 ? MPI_ANY_SOURCE : from;
    const int stride = 1 + draw(2);
    const int tag = static_cast<int>(step_ % kStepsPerRound);
    if (rank_ == to) {
      const Words words = words_of(from);
      Words spread(words.size() * stride, kUntouched);
      for (std::size_t i = 0; i < words.size(); ++i) spread[i * stride] = words[i];
      perform({}, spread, [&](void* /*out*/, void* in, MPI_Request* request) {
        MPI_Datatype type = MPI_DATATYPE_NULL;
        MPI_Type_vector(count_, 1, stride, MPI_UINT32_T, &type);
        MPI_Type_commit(&type);
        MPI_Irecv(in, 1, type, source, tag, comm_, request);
        MPI_Type_free(&type);
      });
    }
    if (rank_ != from) return;
    perform(words_of(from), {}, [&](void* out, void* /*in*/, MPI_Request* request) {
      if (form == 0) return MPI_Send(out, count_, MPI_UINT32_T, to, tag, comm_);
      return (form == 1 ? MPI_Isend : MPI_Issend)(out, count_, MPI_UINT32_T, to, tag, comm_, request);
    });
  }

  void collective() {
    const bool blocks = draw(2);
    const int root = draw(size_);
    const auto either = [&](auto blocking, auto nonblocking, MPI_Request* request, auto... arguments) {
      return blocks ? blocking(arguments..., comm_) : nonblocking(arguments..., comm_, request);
    };
    const auto fold = [&](const Words& due, auto blocking, auto nonblocking, auto... last) {
      perform(words_of(rank_), due, [&](void* out, void* in, MPI_Request* request) {
        either(blocking, nonblocking, request, out, in, count_, MPI_UINT32_T, MPI_SUM, last...);
      });
    };
    const auto move = [&](const Words& sent, const Words& due, auto blocking, auto nonblocking,
                          auto... last) {
      perform(sent, due, [&](void* out, void* in, MPI_Request* request) {
        either(blocking, nonblocking, request, out, count_, MPI_UINT32_T, in, count_, MPI_UINT32_T, last...);
      });
    };
    const auto own_blocks = [&] { return for_each_rank([&](int to) { return words_of(rank_, to); }); };
    switch (draw(7)) {
      case 0:
        return fold(sum_of_first(size_), MPI_Allreduce, MPI_Iallreduce);
      case 1:
        return fold(rank_ == root ? sum_of_first(size_) : Words(), MPI_Reduce, MPI_Ireduce, root);
      case 2:
        return fold(sum_of_first(rank_ + 1), MPI_Scan, MPI_Iscan);
      case 3:
        return move(words_of(rank_), for_each_rank([&](int from) { return words_of(from); }), MPI_Allgather,
                    MPI_Iallgather);
      case 4:
        return move(own_blocks(), for_each_rank([&](int from) { return words_of(from, rank_); }),
                    MPI_Alltoall, MPI_Ialltoall);
      case 5:
        return move(own_blocks(), words_of(root, rank_), MPI_Scatter, MPI_Iscatter, root);
      default:
        perform(words_of(root), rank_ == root ? Words() : words_of(root),
                [&](void* out, void* in, MPI_Request* request) {
                  either(MPI_Bcast, MPI_Ibcast, request, rank_ == root ? out : in, count_, MPI_UINT32_T,
                         root);
                });
    }
  }

  void window() {
    const bool locks = draw(2);
    const int next = (rank_ + 1) % size_;
    perform(words_of(rank_), words_of((rank_ + size_ - 1) % size_), [&](void* out, void* in, MPI_Request*) {
      MPI_Win window = MPI_WIN_NULL;
      MPI_Win_create(in, count_ * MPI_Aint{sizeof(Word)}, sizeof(Word), MPI_INFO_NULL, comm_, &window);
      locks ? MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, window) : MPI_Win_fence(0, window);
      MPI_Put(out, count_, MPI_UINT32_T, next, 0, count_, MPI_UINT32_T, window);
      locks ? MPI_Win_unlock(next, window) : MPI_Win_fence(0, window);
      MPI_Win_free(&window);
    });
  }

  // The file is cut short each time, so that it needs new room on the disk.
  void file() {
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    const bool together = draw(2);
    const int next = (world_rank_ + 1) % size_;
    const MPI_Offset block = count_ * MPI_Offset{sizeof(Word)};
    perform(words_of(world_rank_), words_of(next), [&](void* out, void* in, MPI_Request*) {
      MPI_File file = MPI_FILE_NULL;
      MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
      MPI_File_set_size(file, 0);
      (together ? MPI_File_write_at_all : MPI_File_write_at)(file, world_rank_ * block, out, count_,
                                                             MPI_UINT32_T, MPI_STATUS_IGNORE);
      MPI_File_sync(file);
      MPI_Barrier(MPI_COMM_WORLD);
      MPI_File_sync(file);
      MPI_File_read_at_all(file, next * block, in, count_, MPI_UINT32_T, MPI_STATUS_IGNORE);
      MPI_File_close(&file);
    });
  }

  void regroup() {
    const int color = static_cast<int>(random_() >> world_rank_ % 64 & 1);
    const int key = draw(2) ? world_rank_ : -world_rank_;
    const Shortage shortage = options_.shortage_in(step_);
    MPI_Comm_split(MPI_COMM_WORLD, color, key, &part_);
  }

  // Says whether another follows.
  bool end_round() {
    if (world_rank_ == 0 && step_ == kStepsPerRound) std::puts("running");
    pollfd input{STDIN_FILENO, POLLIN, 0};
    int more = world_rank_ == 0 && (step_ < options_.steps || poll(&input, 1, 0) == 0);
    {
      const Shortage shortage = options_.shortage_in(step_);
      for (Operation& operation : operations_) MPI_Wait(&operation.request, MPI_STATUS_IGNORE);
      MPI_Comm_free(&part_);
      // Nobody leaves it before all have their messages, so tags can be used again.
      MPI_Allreduce(MPI_IN_PLACE, &more, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
    }
    for (; !operations_.empty(); operations_.pop_front())
      if (const Operation& operation = operations_.front(); operation.in.get() != operation.expected)
        die("rank " + std::to_string(world_rank_) + " has wrong data in step " +
            std::to_string(operation.step));
    return more;
  }

  const Options& options_;
  int world_rank_ = 0;
  long step_ = 0;
  std::mt19937_64 random_;
  MPI_Comm part_ = MPI_COMM_NULL;
  std::deque<Operation> operations_;

  // Of this step.
  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 0;
  int count_ = 0;
  std::uint64_t memories_ = 0;
};

}  // namespace

int main(int count, char** words) {
  if (count != 4 && count != 7) die("wrong arguments");
  Options options{std::stoul(words[1]), std::stol(words[2]), std::strcmp(words[3], "gpu") == 0};
  const char* rank = std::getenv("PMI_RANK");
  if (count == 7 && rank && std::strcmp(words[5], rank) == 0) {
    options.lacking = std::strcmp(words[4], "memory") == 0 ? Resource::memory : Resource::gpu_memory;
    options.lacking_from = std::stol(words[6]);
  }
  if (options.gpu && !cuda::start(0)) die("there is no GPU");
  {
    const Shortage shortage = options.shortage_in(-1);
    MPI_Init(nullptr, nullptr);
  }
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  const long steps = Player(options).play();
  const Shortage shortage = options.shortage_in(steps);
  MPI_Finalize();
  std::printf("checked %ld steps\n", steps);
}
