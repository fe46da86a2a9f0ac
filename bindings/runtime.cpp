#include "runtime.hpp"

#include <unistd.h>
#include <unwind.h>

#include <cstdlib>

#include "arguments.hpp"
#include "crash.hpp"
#include "last_census.hpp"
#include "profiler.hpp"
#include "relations.hpp"
#include "strict.hpp"
#include "tickets.hpp"

namespace shoal::bindings {
namespace {

Ref<ErrorHandler> predefine_handler(int slot, ErrorHandler::Action action) {
  auto handler = make_ref<ErrorHandler>(action);
  handles.predefine(HandleKind::errhandler, slot, *handler);
  return handler;
}

// C++ programs throw from their error handlers. Their own unwinder then runs our cleanups, which use the copy
// of libgcc linked in here; and that aborts unless it has itself begun to unwind at some time before.
void prime_unwinder() {
  _Unwind_Backtrace([](_Unwind_Context* /*frame*/, void* /*state*/) { return _URC_END_OF_STACK; }, nullptr);
}

void predefine_handles(Process& process) {
  handles.predefine(HandleKind::comm, kCommWorldSlot, process.world());
  handles.predefine(HandleKind::comm, kCommSelfSlot, process.self());
  handles.predefine(HandleKind::group, kGroupEmptySlot, process.empty_group());
  handles.predefine(HandleKind::message, kMessageNoProcSlot, *make_ref<Object>());
  tickets.open();
  for (int builtin = 0; builtin < kBuiltinCount; ++builtin)
    handles.predefine(HandleKind::datatype, 1 + builtin, process.builtins[static_cast<Builtin>(builtin)]);
  for (int kind = 0; kind < static_cast<int>(OpKind::user); ++kind)
    handles.predefine(HandleKind::op, 1 + kind, process.op(static_cast<OpKind>(kind)));
  handles.predefine(HandleKind::op, 1 + static_cast<int>(OpKind::equal), *make_ref<Op>(nullptr, true));

  const Ref<Info> environment = Info::of_environment();
  process.describe(*environment);
  handles.predefine(HandleKind::info, kInfoEnvSlot, *within_limits(environment));
}

// Not at MPI_Finalize, since a session may follow that and the rank's address cannot change. A network
// library's threads must be gone before its destructors run.
void close_network_at_exit() {
  static const pid_t rank_process = getpid();
  std::atexit([] {
    if (!runtime.started->in_use() && getpid() == rank_process) runtime.started->engine.close_network();
  });
}

}  // namespace

constinit Runtime runtime{};

Permanent::Permanent()
    : fatal(predefine_handler(kErrorsAreFatalSlot, ErrorHandler::Action::are_fatal)),
      file_handler(predefine_handler(kErrorsReturnSlot, ErrorHandler::Action::return_code)) {
  predefine_handler(kErrorsAbortSlot, ErrorHandler::Action::abort);
  prime_unwinder();
}

Permanent& permanent() {
  static auto* const instance = new Permanent;
  return *instance;
}

Error begin_use(job::Model model, ThreadLevel level) {
  if (runtime.started) {
    runtime.started->begin_use(model, level);
    if (!runtime.running) runtime.running = runtime.started;  // other threads read it without the lock
    return {};
  }
  SHOAL_LET(process, Process::start(model, level, permanent().fatal));
  predefine_handles(*process);
  PredefinedAttributes& attributes = process->keyvals.predefined;
  attributes[PredefinedAttributes::kIo] = kNative.any_source;
  attributes[PredefinedAttributes::kHost] = kNative.proc_null;
  attributes[PredefinedAttributes::kLastUsedCode] = permanent().codes.last_used();
  runtime.running = runtime.started = process.release();
  arrange_last_census();
  close_network_at_exit();
  if constexpr (diagnosis::kEnabled) {
    runtime.running->engine.witness.journal.page().spellings = {kNative.any_source, kNative.any_tag,
                                                                kNative.proc_null};
    watch_for_crashes();
    profiler::start(*runtime.running);
    if (Process::strict_wanted()) begin_strictness(*runtime.running);
  }
  return meet_parent();
}

void note_end_of_use() {
  if (runtime.started->in_use()) return;
  withdraw_ports_and_names();
  runtime.running = nullptr;
}

}  // namespace shoal::bindings
