#include "profiler.hpp"

#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <map>

#include "base/settings.hpp"
#include "calls.hpp"
#include "coll/roles.hpp"
#include "comm/collectives.hpp"
#include "completion.hpp"
#include "diagnosis/profile.hpp"
#include "diagnosis/system.hpp"
#include "p2p/meter.hpp"
#include "rma/window.hpp"

namespace shoal::bindings::profiler {

constinit Shortcut shortcuts[kFunctions.size()];
constinit int open_calls = 0;

namespace {

using namespace diagnosis;
using shm::Nanoseconds;

constexpr std::size_t kMostPlaces = 3000;
static_assert(kMostPlaces + kFunctions.size() < ProfilePage::kSites);
constexpr Count kFewestSpans = 1 << 12;

// A pause in a message's flow counts as waiting once it is longer than a piece takes to copy.
constexpr Nanoseconds kPauseInFlow = 100'000;
// Finding out whom a thread waits for is done once in this much waiting, and takes at most 1% of it.
constexpr Nanoseconds kLeastAskingInterval = 50'000;
constexpr int kAskingShare = 100;

// Programs call these in their inner loops, and reading the clock twice can take longer than they do. So all
// are counted, and once they are frequent only a random few are timed. Each is the start of a name.
constexpr std::string_view kBrief[] = {
    "MPI_Test",      "MPI_Iprobe",    "MPI_Improbe",   "MPI_Request_get", "MPI_Win_test",     "MPI_Parrived",
    "MPI_Comm_rank", "MPI_Comm_size", "MPI_Get_count", "MPI_Type_size",   "MPI_Comm_get_attr"};
// So it is with these, unless there is a trace. But they may wait or move much data, and from that moment on
// every one is timed.
constexpr std::string_view kOftenBrief[] = {"MPI_Send",    "MPI_Recv",  "MPI_Isend",
                                            "MPI_Irecv",   "MPI_Start", "MPI_Wait",
                                            "MPI_Barrier", "MPI_Bcast", "MPI_Allreduce"};
constexpr Bytes kMuchData = 8 * kKiB;
constexpr int kBriefSpins = 32;    // a wait that ends within them is a message's latency
constexpr int kBriefStreak = 256;  // of short calls, after which sampling begins
constexpr int kLongestGap = 256;
constexpr Nanoseconds kShortCall = 5'000;
constexpr Nanoseconds kLongestGuess = 100'000;  // for a call that was not timed

struct Sampling {
  bool brief = false;
  bool allowed = false;
  int streak = 0;
  int gap = 1;  // how many calls the next timed one stands for
};

// A thread's present or last call.
struct Call {
  int depth = 0;
  int weight = 0;  // 0 unless it is under way and timed
  Site* site = nullptr;
  Bytes bytes = 0;
  Spent spent;
  int spins = 0;  // since it fell idle
  // The rest is set only if it is timed.
  bool vain = false;
  int messages = 0;
  int peer = 0;
  Count span = 0;
  Nanoseconds start = 0;
  Nanoseconds counted = 0;  // the time up to which it has been entered
  Nanoseconds idle_since = 0;
  // These outlast calls.
  Nanoseconds unassigned = 0;  // waiting that has not been put down to a rank
  int thread = gettid();
};

void add(Site& site, const Call& call, int sign) {
  site.calls += sign;
  site.bytes += sign * call.bytes;
  site.spent.transfer += sign * call.spent.transfer;
  site.spent.waiting += sign * call.spent.waiting;
}

std::uint64_t modules_loaded() {
  std::uint64_t loads = 0;
  const auto first = [](dl_phdr_info* module, std::size_t /*size*/, void* out) {
    *static_cast<std::uint64_t*>(out) = module->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(first, &loads);
  return loads;
}

class Recorder final : public p2p::Meter {
 public:
  Recorder(p2p::Engine& engine, Count span_room)
      : engine_(engine),
        page_(*engine.node.at<ProfilePage>(
            engine.node.reserve(ProfilePage::bytes_for(engine.node.size, span_room)))),
        partners_(reinterpret_cast<Partner*>(&page_ + 1), engine.node.size),
        spans_(reinterpret_cast<Span*>(partners_.data() + partners_.size()), span_room) {
    totals_.began = std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
    totals_.span_room = span_room;
    for (std::size_t i = 0; i < kFunctions.size(); ++i) {
      const auto among = [name = std::string_view(kFunctions[i].name)](
                             std::span<const std::string_view> starts) {
        return std::any_of(starts.begin(), starts.end(), [&](auto start) { return name.starts_with(start); });
      };
      sampling_[i] = {among(kBrief), among(kBrief) || (spans_.empty() && among(kOftenBrief))};
    }
    for (int trial = 0; trial < 32; ++trial) {
      const Nanoseconds before = now();
      clock_cost_ = std::min(clock_cost_, now() - before);
    }
    engine.witness.journal.page().profile = engine.node.offset_of(&page_);
  }

  void begin(std::uint16_t function, const void* site) {
    Call& call = this_call();
    ++open_calls;
    engine_.meter = this;
    if (++call.depth > 1) return;
    call.site = &site_at(function, reinterpret_cast<Address>(site));
    ++call.site->calls;
    call.bytes = 0;
    call.spent = {};
    call.span = -1;
    Shortcut& shortcut = shortcuts[function];
    if (sampling_[function].brief) shortcut.site = site;
    shortcut.calls = &call.site->calls;
    if (--shortcut.left == 0) shortcut.left = begin_timing(call, sampling_[function]);
  }

  void end() {
    Call& call = this_call();
    if (call.depth == 0) return;  // it took a shortcut, and the open call is another thread's
    if (--open_calls == 0) engine_.meter = nullptr;
    if (--call.depth == 0 && call.weight > 0) end_timing(call);
  }

  // `peer` is negative for data that is addressed to no one rank.
  void count(int peer, Bytes bytes) {
    Call& call = this_call();
    if (call.depth == 0) return;
    if (bytes > kMuchData) time_the_rest(call);
    call.bytes += bytes;
    call.site->bytes += bytes;
    call.peer = ++call.messages == 1 ? peer : -1;
    ++totals_.sizes[std::bit_width(static_cast<std::uint64_t>(bytes))];
    if (peer < 0 || peer >= std::ssize(partners_)) return;
    ++partners_[peer].messages;
    partners_[peer].bytes += bytes;
  }

  void move(const void* site) {
    Call& call = this_call();
    if (call.depth > 0 || !call.site) return;
    shortcuts[call.site->function].site = nullptr;  // a call that took it could not be moved
    add(*call.site, call, -1);
    call.site = &site_at(call.site->function, reinterpret_cast<Address>(site));
    add(*call.site, call, 1);
    if (Span* span = span_of(call)) span->call.address = call.site->address;
  }

 private:
  Nanoseconds now() const { return engine_.node.host.now() - origin_; }

  // A thread_local of a shared library takes a call to find.
  Call& this_call() {
    if (const void* thread = __builtin_thread_pointer(); thread != last_thread_) [[unlikely]]
      switch_to(thread);
    return *last_call_;
  }
  [[gnu::noinline]] void switch_to(const void* thread) { last_call_ = &calls_[last_thread_ = thread]; }

  [[gnu::always_inline]] Site& site_at(std::uint64_t function, Address address) {
    constexpr int kBits = std::countr_zero(ProfilePage::kSites);
    for (std::size_t slot = (address + function) * 0x9e3779b97f4a7c15 >> (64 - kBits);; ++slot) {
      Site& site = page_.sites[slot % ProfilePage::kSites];
      if (site.address == address && site.function == function) [[likely]]
        return site;
      if (site.address == 0) return occupy(site, function, address);
    }
  }

  [[gnu::cold, gnu::noinline]] Site& occupy(Site& site, std::uint64_t function, Address address) {
    if (places_ >= kMostPlaces && address != Site::kElsewhere) return site_at(function, Site::kElsewhere);
    ++places_;
    // The caller's module may have been loaded since they were last listed.
    if (const std::uint64_t loads = modules_loaded(); std::exchange(loads_, loads) != loads)
      list_modules(engine_.witness.journal.page().modules);
    return site = {address, function};
  }

  // Returns how many calls from now the next is timed.
  int begin_timing(Call& call, Sampling& sampling) {
    call.weight = sampling.gap;
    // At random, or a loop with several polls could hide one of them.
    sampling.gap =
        sampling.streak < kBriefStreak ? 1 : 1 + static_cast<int>(coll::scramble(++draws_) % kLongestGap);
    call.vain = false;
    call.messages = 0;
    call.peer = -1;
    if (!spans_.empty()) call.span = totals_.spans++;
    call.start = call.counted = now();
    trace(call, call.start);
    return sampling.gap;
  }

  // Enters a timed call up to now, and the like for the calls that it stands for. Returns its own part.
  Nanoseconds catch_up(Call& call) {
    const Nanoseconds until = now();
    const Nanoseconds own = std::max<Nanoseconds>(until - call.counted - clock_cost_, 0);
    const Nanoseconds all = own + (call.weight - 1) * std::min(own, kLongestGuess);
    enter(call, until, call.vain ? Spent{0, all} : Spent{all, 0});
    if (call.vain) totals_.awaited_anybody += all;
    return own;
  }

  // Every call that gets this far is timed from here on, so it stands only for itself. Polls are always
  // brief.
  void time_the_rest(Call& call) {
    if (call.depth == 0 || call.weight == 1 || sampling_[call.site->function].brief) return;
    if (call.weight > 1)
      catch_up(call);
    else
      call.counted = now();
    call.weight = 1;
    call.vain = false;
  }

  void end_timing(Call& call) {
    const bool is_short = catch_up(call) < kShortCall;
    Sampling& sampling = sampling_[call.site->function];
    sampling.streak = sampling.allowed && is_short ? std::min(sampling.streak + 1, kBriefStreak) : 0;
    call.weight = 0;
    totals_.finalized = !runtime.running;
  }

  // Null if there is none, or if other threads have since gone round the ring.
  Span* span_of(const Call& call) const {
    if (call.span < 0 || totals_.spans - call.span > std::ssize(spans_)) return nullptr;
    return &spans_[call.span % std::ssize(spans_)];
  }

  void trace(const Call& call, Nanoseconds until) {
    Span* span = span_of(call);
    if (!span) return;
    const Nanoseconds waiting = std::min(call.spent.waiting, until - call.start);
    const Spent spent{until - call.start - waiting, waiting};
    *span = {
        {call.site->address, call.site->function, 1, call.bytes, spent}, call.start, call.thread, call.peer};
  }

  // Enters what a call has spent since it was last entered.
  void enter(Call& call, Nanoseconds until, Spent spent) {
    const auto add_to = [](Spent& sum, Spent more) {
      sum.transfer += more.transfer;
      sum.waiting += more.waiting;
    };
    add_to(call.spent, spent);
    add_to(call.site->spent, spent);
    auto& periods = totals_.periods;
    std::uint64_t& bits = totals_.period_bits;
    for (; until >> bits >= Totals::kPeriods; ++bits)
      for (std::size_t i = 1; i < periods.size(); ++i) add_to(periods[i / 2], std::exchange(periods[i], {}));
    // Each period gets its share, and the last what is left.
    for (Nanoseconds from = call.counted, end = 0; from >> bits < until >> bits; from = end) {
      end = ((from >> bits) + 1) << bits;
      const double share = static_cast<double>(end - from) / static_cast<double>(until - from);
      const auto take = [&](Nanoseconds& whole) {
        const auto part = static_cast<Nanoseconds>(share * static_cast<double>(whole));
        whole -= part;
        return part;
      };
      add_to(periods[from >> bits], {take(spent.transfer), take(spent.waiting)});
    }
    add_to(periods[until >> bits], spent);
    totals_.latest = call.counted = until;
    trace(call, until);
  }

  void flowing() override { time_the_rest(this_call()); }

  void fell_idle() override {
    Call& call = this_call();
    call.spins = 0;
    if (brief_spins_ == 0) begin_waiting(call);
  }

  void begin_waiting(Call& call) {
    time_the_rest(call);
    call.idle_since = now();
  }

  void idled(const p2p::Waiter& waiter, Traffic traffic) override {
    Call& call = this_call();
    if (call.spins < brief_spins_) {
      if (++call.spins == brief_spins_) begin_waiting(call);
      return;
    }
    if (call.weight == 0) return;  // as in Shoal's helper thread
    const Nanoseconds until = now();
    const Nanoseconds since = call.idle_since + (traffic == Traffic::by_peer ? kPauseInFlow : 0);
    const Nanoseconds waiting =
        traffic == Traffic::by_machine ? 0 : std::max<Nanoseconds>(until - std::max(since, call.counted), 0);
    enter(call, until, {until - call.counted - waiting, waiting});
    call.unassigned += waiting;
    if (call.unassigned < asking_interval_) return;
    // Nothing has been polled since the thread was last idle, so this is what it was waiting for then.
    assign(waiter.needs(), std::exchange(call.unassigned, 0));
    const Nanoseconds cost = now() - until;
    // At most doubled, since the thread may just have lost its CPU.
    asking_interval_ = std::clamp(kAskingShare * cost, kLeastAskingInterval, 2 * asking_interval_);
  }

  void assign(const std::set<Need>& needs, Nanoseconds waiting) {
    Count ranks = 0;
    for (const Need& need : needs) ranks += std::ssize(need.each);
    if (ranks == 0) totals_.awaited_anybody += waiting;
    for (const Need& need : needs)
      for (const int rank : need.each)
        if (rank >= 0 && rank < std::ssize(partners_)) partners_[rank].awaited += waiting / ranks;
  }

  void polled_in_vain() override {
    if (Call& call = this_call(); call.depth == 1) call.vain = true;
  }

  p2p::Engine& engine_;
  ProfilePage& page_;
  Totals& totals_ = page_.totals;
  const std::span<Partner> partners_;
  const std::span<Span> spans_;
  const Nanoseconds origin_ = engine_.node.host.now();
  const int brief_spins_ = std::min(kBriefSpins, engine_.node.tuning.spins);
  Nanoseconds clock_cost_ = kShortCall;
  Nanoseconds asking_interval_ = kLeastAskingInterval;
  std::map<const void*, Call> calls_;  // by thread; a new one often has the address of one that has ended
  const void* last_thread_ = nullptr;
  Call* last_call_ = nullptr;
  std::size_t places_ = 0;
  std::uint64_t loads_ = 0;
  std::uint64_t draws_ = 0;
  std::array<Sampling, kFunctions.size()> sampling_;
};

Recorder* recorder = nullptr;

const Communicator* communicator_of(Scope scope) {
  if (scope.kind == HandleKind::comm) return find<HandleKind::comm>(handle_of(scope.handle));
  const rma::Window* window = find<HandleKind::win>(handle_of(scope.handle));
  return window ? &window->comm() : nullptr;
}

void note_elements(int peer, Count count, Word datatype) {
  const Datatype* type = find<HandleKind::datatype>(handle_of(datatype));
  if (Bytes bytes = 0; count >= 0 && !__builtin_mul_overflow(count, type ? type->size() : 0, &bytes))
    recorder->count(peer, bytes);
}

}  // namespace

void start(Process& process) {
  const std::string_view wanted = settings::kProfile.value();
  if (!settings::Setting::is_on(wanted)) return;
  const Count spans =
      wanted == "trace" ? std::max(ProfilePage::kMostSpans / process.size(), kFewestSpans) : 0;
  recorder = new Recorder(process.engine, spans);
  process.engine.lock.divert();
  runtime.profiled = true;
}

void open_call(std::uint16_t function, const void* site) { recorder->begin(function, site); }
void close_call() { recorder->end(); }

void note_data(Count count, Word datatype) { note_elements(-1, count, datatype); }

void note_message(Scope scope, int dest, Count count, Word datatype) {
  if (const Communicator* comm = communicator_of(scope); comm && dest >= 0 && dest < comm->peer_count())
    note_elements(comm->job_rank_of(dest), count, datatype);
}

void note_starts(void* requests, int count) {
  for (int i = 0; requests && i < count; ++i) {
    const auto* transfer = dynamic_cast<const p2p::Transfer*>(Requests(requests, count)[i]);
    if (transfer && transfer->mode != p2p::Mode::receive)
      recorder->count(transfer->peer, transfer->buffer.bytes);
  }
}

void note_collective(Communicator& comm, coll::Call& call) {
  if (check_collective(comm, call)) return;
  const coll::Team& team = comm.team();
  if (coll::is_reduction(call.kind)) return recorder->count(-1, coll::fold_of(team, call).input.bytes);
  const coll::Moves moves = coll::moves_of(team, call);
  // What every member gets alike counts once, as in the calls that have a Payload.
  const bool shared = call.kind == coll::Kind::bcast || coll::is_allgather(call.kind);
  const coll::Edges& edges = call.kind == coll::Kind::bcast && moves.out.count == 0 ? moves.in : moves.out;
  for (int i = 0; i < edges.count; ++i) {
    if (edges.member(i) < 0) continue;
    const Bytes bytes = edges.buffer(i).bytes;
    if (shared) return recorder->count(-1, bytes);
    if (bytes > 0) recorder->count(team.rank_of(edges.member(i)), bytes);
  }
}

void note_caller(const void* site) {
  p2p::Engine& engine = runtime.started->engine;
  const Lock::Guard guard(engine.lock);
  if (!engine.lock.enabled()) engine.witness.journal.latest().site = reinterpret_cast<Address>(site);
  recorder->move(site);
}

}  // namespace shoal::bindings::profiler
