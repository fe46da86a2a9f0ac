// The heap may be what is broken, so nothing here allocates once a signal has come.
#include "crash.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cinttypes>
#include <csignal>
#include <cstdio>

#include "calls.hpp"
#include "coll/roles.hpp"
#include "last_census.hpp"
#include "runtime.hpp"

namespace shoal::bindings {
namespace {

constexpr std::size_t kHandlerStack = 128 * kKiB;

// Looks for the buffer in which an address lies, among those that MPI may be copying.
class Fault {
 public:
  explicit Fault(const void* address) : address_(reinterpret_cast<std::intptr_t>(address)) {}

  // Empty if there is none.
  std::string_view explain(Process& process) {
    const diagnosis::Record& call = process.engine.witness.journal.latest();
    bool found = in_arguments(call);
    for (const Communicator& comm : process.communicators)
      if (const coll::Call* running = comm.team().running_call())
        found = found || in_collective(comm.team(), *running);
    handles.for_each(HandleKind::request,
                     [&](const Object& request) { found = found || in_request(request); });
    return words_.data();
  }

 private:
  bool within(const Buffer& buffer) const {
    const Bytes offset = address_ - reinterpret_cast<std::intptr_t>(buffer.data);
    if (!buffer.layout || buffer.bytes == 0) return offset >= 0 && offset < buffer.bytes;
    const Datatype& type = *buffer.layout;
    const Bytes last = (buffer.bytes / type.size() - 1) * type.extent();
    return offset >= type.true_lb() + std::min(last, Bytes{0}) &&
           offset < type.true_lb() + type.true_extent() + std::max(last, Bytes{0});
  }

  template <class... Values>
  bool say(const char* pattern, Values... values) {
    const int start =
        std::snprintf(words_.data(), words_.size(), "The fault, at %#" PRIxPTR ", was in ", address_);
    std::snprintf(words_.data() + start, words_.size() - start, pattern, values...);
    return true;
  }

  bool in_arguments(const diagnosis::Record& call) {
    if (call.head.function >= kFunctions.size()) return false;
    const diagnosis::Function& function = kFunctions[call.head.function];
    const bool both = function.has("sendtag");
    for (const bool receives : {false, true}) {
      if (!function.has(receives ? "source" : "dest")) continue;
      const diagnosis::Half& half = call.halves[receives];
      const Datatype* type = find<HandleKind::datatype>(handle_of(Word{half.datatype}));
      if (half.count <= 0 || !type || !type->committed() ||
          !within(Buffer::of(half.buffer, half.count, type)))
        continue;
      return say("%s of %s, which has count = %" PRId64 ". Is the buffer that long?",
                 !both ? "buf" : (receives ? "recvbuf" : "sendbuf"), function.name, half.count);
    }
    return false;
  }

  bool in_collective(const coll::Team& team, const coll::Call& call) {
    const char* name = coll::name(call.kind).data();
    if (coll::is_reduction(call.kind)) {
      const coll::Fold fold = coll::fold_of(team, call);
      const bool output = within(fold.output);
      if (!output && !within(fold.input)) return false;
      return say("%s of %s, which has %" PRId64 " elements. Is the buffer that long?",
                 output || call.send.in_place ? "recvbuf" : "sendbuf", name,
                 (output ? fold.output : fold.input).bytes / call.receive.type->size());
    }
    const coll::Moves moves = coll::moves_of(team, call);
    for (const coll::Edges& edges : {moves.out, moves.in}) {
      for (int i = 0; i < edges.count; ++i) {
        if (edges.member(i) < 0 || !within(edges.buffer(i))) continue;
        const coll::Side& side = *edges.side;
        const char* buffer =
            call.kind == coll::Kind::bcast ? "buffer" : (&side == &call.send ? "sendbuf" : "recvbuf");
        if (edges.block == coll::Edges::kWhole)
          return say("%s of %s, which has count = %" PRId64 ". Is the buffer that long?", buffer, name,
                     side.count);
        const int block = edges.block == coll::Edges::kEach ? i ^ edges.flip : edges.block;
        return say("%s of %s, in block %d, which has count = %" PRId64 " and displacement = %" PRId64
                   ". Is the buffer that long?",
                   buffer, name, block, side.count_at(block),
                   side.counts ? side.displacements[block] : block * side.count);
      }
    }
    return false;
  }

  bool in_request(const Object& request) {
    const auto* transfer = dynamic_cast<const p2p::Transfer*>(&request);
    if (!transfer || !transfer->active || transfer->complete || !within(transfer->buffer)) return false;
    return say("buf of a pending %s rank %d with tag %d, which has %" PRId64
               " bytes. Is the buffer still there?",
               transfer->mode == p2p::Mode::receive ? "receive from" : "send to", transfer->peer,
               transfer->envelope.tag, transfer->buffer.bytes);
  }

  std::intptr_t address_;
  std::array<char, sizeof(diagnosis::Page::fault)> words_{};
};

volatile std::sig_atomic_t first_signal;

void die_of_first_signal(int /*number*/) {
  std::signal(first_signal, SIG_DFL);
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_UNBLOCK, &all, nullptr);
  std::raise(first_signal);
}

// Describing a crash can fault on a smashed stack, or wait for a lock that the interrupted code holds. From
// here on either ends the process with the signal that it was dying of.
void limit_last_words(int number) {
  constexpr unsigned kSeconds = 2;
  first_signal = number;
  struct sigaction action {};
  action.sa_handler = die_of_first_signal;
  action.sa_flags = SA_ONSTACK;
  sigset_t caught;
  sigemptyset(&caught);
  for (const int later : {SIGSEGV, SIGBUS, SIGALRM}) {
    sigaction(later, &action, nullptr);
    sigaddset(&caught, later);
  }
  pthread_sigmask(SIG_UNBLOCK, &caught, nullptr);
  alarm(kSeconds);
}

// Whether this thread keeps faulting with the very same registers, and so is getting nowhere.
bool keeps_faulting(const ucontext_t& context) {
  constexpr int kMostRepeats = 1000;
  struct Streak {
    std::size_t registers;
    int repeats;
  };
  static std::array<Streak, 61> streaks;  // a thread_local might be allocated on its first use
  Streak& streak = streaks[static_cast<std::size_t>(gettid()) % streaks.size()];
  const std::size_t registers = std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(&context.uc_mcontext), sizeof context.uc_mcontext});
  streak = {registers, registers == streak.registers ? streak.repeats + 1 : 0};
  return streak.repeats >= kMostRepeats;
}

void handle(int number, siginfo_t* info, void* context) {
  // A handler that the program installed later may call this one and then recover, or may count on this one
  // to end the process. Only in the second case does the same fault come again and again.
  struct sigaction installed {};
  sigaction(number, nullptr, &installed);
  if (installed.sa_sigaction != handle && context && !keeps_faulting(*static_cast<ucontext_t*>(context)))
    return;

  limit_last_words(number);
  Process& process = *runtime.started;
  const diagnosis::Journal& journal = process.engine.witness.journal;
  journal.note_backtrace();
  const bool faulted = info && info->si_code > 0;
  if (faulted && (number == SIGSEGV || number == SIGBUS) && journal.in_call())
    journal.note_fault(Fault(info->si_addr).explain(process));
  take_census_in_crash();
  std::signal(number, SIG_DFL);
  // A fault comes again by itself, and a core dump then shows its instruction.
  if (!faulted) std::raise(number);
}

// Without one, the handler could not run once the stack has overflowed.
void provide_stack() {
  stack_t stack{};
  if (sigaltstack(nullptr, &stack) != 0 || !(stack.ss_flags & SS_DISABLE)) return;
  stack = {mmap(nullptr, kHandlerStack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 0,
           kHandlerStack};
  if (stack.ss_sp != MAP_FAILED) sigaltstack(&stack, nullptr);
}

[[gnu::destructor]] void note_exit() {
  if (diagnosis::kEnabled && runtime.running) process().engine.witness.journal.note_backtrace();
}

}  // namespace

void watch_for_crashes() {
  provide_stack();
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) {
    struct sigaction action {};
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_sigaction = handle;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(number, &action, nullptr);
  }
}

}  // namespace shoal::bindings
