#include "comm/process.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>

#include "base/settings.hpp"
#include "job/spawning.hpp"
#include "job/system.hpp"

namespace shoal {
namespace {

Ref<Communicator> predefined(Process& process, std::string_view name, std::vector<int> members, int me,
                             const coll::Charter& charter, const Ref<ErrorHandler>& handler) {
  Roster roster{std::make_shared<const std::vector<int>>(std::move(members)), me};
  auto comm = make_ref<Communicator>(process, std::move(roster), handler);
  comm->name = name;
  if (const Error error = comm->establish({charter})) process.engine.node.host.abort(error);
  return comm;
}

// The launcher sets the variable where it knows of slots. Hydra reads the same one.
int universe_size(const job::Job& job) {
  const char* given = std::getenv(job::kUniverseSize);
  const int cpus = job.nodes == 1 ? job.cpus : 0;
  return std::max(job.size, job::parse_natural(given ? given : "").value_or(cpus));
}

}  // namespace

std::string_view name_of(ThreadLevel level) {
  switch (level) {
    case ThreadLevel::single:
      return "MPI_THREAD_SINGLE";
    case ThreadLevel::funneled:
      return "MPI_THREAD_FUNNELED";
    case ThreadLevel::serialized:
      return "MPI_THREAD_SERIALIZED";
    default:
      return "MPI_THREAD_MULTIPLE";
  }
}

Result<std::unique_ptr<Process>> Process::start(job::Model model, ThreadLevel level,
                                                Ref<ErrorHandler> initial) {
  SHOAL_LET(job, job::Job::join(model));
  auto mapped = shm::make_host(*job);
  if (Error error = mapped.take_error()) {
    // A rank cannot join twice, so it could not tell of this later.
    if (job->launched)
      job->abort(static_cast<int>(error.kind()), text("shoal: rank {}: {}", job->rank, error.message()));
    return error;
  }
  std::unique_ptr<shm::Host>& host = *mapped;
  shm::Tuning tuning = shm::Tuning::for_host(*host);
  if (strict_wanted()) tuning.eager_bytes = shm::Tuning::kNoneEager;
  auto process = std::make_unique<Process>(*host, tuning, level, std::move(initial));
  process->keyvals.predefined[PredefinedAttributes::kAppnum] = job->appnum;
  process->keyvals.predefined[PredefinedAttributes::kUniverseSize] = universe_size(*job);
  if (!job->launched)
    process->engine.witness.confirmed = [alone = process.get()](const auto& stall) {
      alone->end_if_stuck(stall);
    };
  process->job_ = std::move(job);
  process->host_ = std::move(host);
  process->knows_sessions_ = model == job::Model::sessions;
  return process;
}

Process::Process(shm::Host& host, const shm::Tuning& tuning, ThreadLevel level, Ref<ErrorHandler> initial)
    : engine(host, tuning),
      thread_level(level),
      empty_group_(make_ref<Group>(std::vector<int>(), host.rank)) {
  if (level == ThreadLevel::multiple) engine.lock.enable();
  engine.witness.complete = [this](diagnosis::Stall& stall) { testify(stall); };
  for (std::size_t kind = 0; kind < ops_.size(); ++kind) ops_[kind] = make_ref<Op>(static_cast<OpKind>(kind));

  if (!initial) initial = make_ref<ErrorHandler>(ErrorHandler::Action::are_fatal);
  std::vector<int> all(size());
  std::iota(all.begin(), all.end(), 0);
  world_ = predefined(*this, "MPI_COMM_WORLD", std::move(all), rank(), coll::Charter::world(engine), initial);
  self_ = predefined(*this, "MPI_COMM_SELF", {rank()}, 0,
                     coll::Charter::draw_up(engine, {&engine.node.rank, 1}), initial);

  PredefinedAttributes& attribute = keyvals.predefined;
  attribute[PredefinedAttributes::kTagUb] = kMaxTag;
  attribute[PredefinedAttributes::kIo] = kAnySource;
  attribute[PredefinedAttributes::kHost] = kProcNull;
  attribute[PredefinedAttributes::kWtimeIsGlobal] = host.nodes == 1;  // the ranks of a node read one clock
  attribute[PredefinedAttributes::kLastUsedCode] = static_cast<int>(ErrorClass::abi);
  attribute[PredefinedAttributes::kUniverseSize] = size();
}

Process::~Process() = default;

bool Process::strict_wanted() { return diagnosis::kEnabled && settings::kStrict.on(); }

void Process::be_strict(Strictness::Resolver resolver) {
  strictness = std::make_unique<Strictness>(*this, std::move(resolver));
  engine.inspector = strictness.get();
  for (const Communicator& comm : communicators) comm.team().plain = false;
}

void Process::describe(Info& environment) const {
  environment.set("maxprocs", text("{}", size()));
  environment.set("thread_level", name_of(thread_level));
}

void Process::begin_use(job::Model model, ThreadLevel level) {
  ++uses_;
  knows_sessions_ |= model == job::Model::sessions;
  if (model == job::Model::world) main_thread_ = pthread_self();
  thread_level = std::max(thread_level, level);
  if (level == ThreadLevel::multiple) engine.lock.enable();
  if (job_) job_->resume(model);
}

void Process::end_use() {
  if (uses_ == 1) (void)connections.finalize(true);
  // No barrier ends a session, so this is what keeps a buffered or freed send moving until it has left.
  if (knows_sessions_) engine.wait_until([&] { return uses_ > 1 || engine.census().moving == 0; });
  if (--uses_ > 0) return;
  engine.device.finalize();
  engine.leave();
  if (job_) job_->finalize();
}

Error Process::finalize() {
  engine.device.drain_streams();
  std::array steps{self_->drop_attributes(), world_->drop_attributes(), send_buffer.flush(), sign_off(),
                   connections.finalize(false)};
  // Requests that the program has freed, and messages in a communicator's own send buffer, may still be under
  // way.
  engine.finish_announcing();
  Ending ending(*this);
  Error first = ending.compare_worlds();
  engine.finish_receiving();
  Error second = ending.balance_ledgers();
  end_use();
  for (Error& error : steps) SHOAL_TRY(std::move(error));
  return std::move(first ? first : second);
}

Error Process::sign_off() {
  // Those of a session may see more collectives afterwards.
  for (const Communicator& comm : communicators)
    if (!comm.roster.session) SHOAL_TRY(comm.sign_off());
  return {};
}

void Process::abort(int status, std::string_view report) {
  if constexpr (diagnosis::kEnabled) engine.witness.journal.note_backtrace();
  engine.device.take_census();
  if (job_) job_->abort(status, report);
  engine.node.host.abort(Error(ErrorClass::proc_aborted, std::string(report)));
  __builtin_unreachable();  // GCC does not trust [[noreturn]] on a virtual function
}

void abort_job(Process* process, int status, std::string_view report) {
  if (process) process->abort(status, report);
  // Joining first lets the launcher show one report for all ranks.
  if (auto job = job::Job::join(); job.ok()) (*job)->abort(status, report);
  std::fflush(stdout);
  std::fprintf(stderr, "%.*s\n", static_cast<int>(report.size()), report.data());
  _exit(1);
}

void abort_on_request(Process* process, int errorcode) {
  abort_job(process, errorcode,
            text("shoal: {} called MPI_Abort with errorcode = {}", caller_name(process), errorcode));
}

std::string caller_name(const Process* process) {
  return process ? text("rank {}", process->rank()) : "a process";
}

}  // namespace shoal
