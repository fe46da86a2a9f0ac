#include "comm/communicator.hpp"

#include <algorithm>
#include <array>

#include "comm/process.hpp"

namespace shoal {
namespace {

// The standard's hints, each "true" or "false". A program can read them back, though none would make a path
// faster.
constexpr std::array kAssertions{"mpi_assert_no_any_tag", "mpi_assert_no_any_source",
                                 "mpi_assert_exact_length", "mpi_assert_allow_overtaking",
                                 "mpi_assert_strict_persistent_collective_ordering"};
constexpr std::string_view kAssertedKinds = "mpi_assert_memory_alloc_kinds";

Ref<Group> group_of(const Communicator& comm, const int* first, int size) {
  Ref<Group> group = comm.inter()
                         ? make_ref<Group>(std::vector<int>(first, first + size), comm.process.rank())
                         : make_ref<Group>(comm.roster.members, comm.process.rank());
  group->session = comm.roster.session;
  return group;
}

Error not_inter() { return fail(ErrorClass::comm, "comm is not an intercommunicator"); }

}  // namespace

Charters Charters::draw_up(p2p::Engine& engine, std::span<const int> members, bool inter) {
  return {coll::Charter::draw_up(engine, members),
          inter ? coll::Charter::draw_up(engine, members) : coll::Charter()};
}

Communicator::Communicator(Process& process, Roster members, Ref<ErrorHandler> error_handler)
    : engine(process.engine),
      roster(std::move(members)),
      process(process),
      send_buffer(engine),
      error_handler_(std::move(error_handler)) {
  const bool in_first = roster.me < roster.first_group;
  rank_ = in_first ? roster.me : roster.me - roster.first_group;
  size_ = in_first ? roster.first_group : roster.size() - roster.first_group;
  peer_count_ = inter() ? roster.size() - size_ : size_;
  peers_ = roster.members->data() + (in_first ? size_ : 0);
}

Communicator::~Communicator() {
  process.ledger.enter(*this);
  if (!hook_.linked()) return;
  hook_.unlink();
  process.connections.forget(*this);
}

Error Communicator::establish(const Charters& charters) {
  if (charters.team.boards == 0 || (inter() && charters.everyone.boards == 0))
    return fail(ErrorClass::no_mem, "no shared memory is left for a new communicator of {} ranks",
                roster.size());
  context_ = charters.team.context;
  team_ = make_ref<coll::Team>(engine, charters.team, roster.members, roster.me, roster.first_group,
                               roster.placement);
  roster.placement = team_->placement;
  if (inter()) everyone_ = make_ref<coll::Team>(engine, charters.everyone, roster.members, roster.me);
  process.communicators.push_back(hook_, *this);
  process.connections.add(*this);
  return {};
}

Error Communicator::sign_off() const { return team_ && !freed_ ? about(team_->sign_off()) : Error(); }

Error Communicator::about(const Error& error) const {
  if (!error) return {};
  return fail(error.kind(), "on {}, {}", name.empty() ? text("communicator {}", team_->id()) : name,
              error.message());
}

Error Communicator::unestablished() {
  return fail(ErrorClass::comm, "comm cannot be used until the MPI_Comm_idup that makes it has completed");
}

Ref<Group> Communicator::group() const {
  if (!group_) group_ = group_of(*this, roster.members->data() + roster.me - rank_, size_);
  return group_;
}

Result<Ref<Group>> Communicator::remote_group() const {
  if (!inter()) return not_inter();
  if (!remote_group_) remote_group_ = group_of(*this, peers_, peer_count_);
  return remote_group_;
}

Result<int> Communicator::remote_size() const {
  if (!inter()) return not_inter();
  return peer_count_;
}

Comparison Communicator::compare(const Communicator& other) const {
  if (this == &other) return Comparison::ident;
  if (inter() != other.inter()) return Comparison::unequal;
  const Comparison local = group()->compare(*other.group());
  const Comparison remote = inter() ? (*remote_group())->compare(**other.remote_group()) : local;
  return std::max({Comparison::congruent, local, remote});
}

void Communicator::set_info(const Info* hints) {
  const std::string* kinds = hints ? hints->find(kAssertedKinds) : nullptr;
  if (kinds && are_supported_kinds(*kinds)) asserted_kinds_ = *kinds;
  for (std::size_t i = 0; hints && i < kAssertions.size(); ++i) {
    const std::string* value = hints->find(kAssertions[i]);
    if (value && *value == "true") assertions_ |= 1U << i;
    if (value && *value == "false") assertions_ &= ~(1U << i);
  }
}

Ref<Info> Communicator::info() const {
  auto hints = make_ref<Info>();
  for (std::size_t i = 0; i < kAssertions.size(); ++i)
    hints->set(kAssertions[i], assertions_ >> i & 1 ? "true" : "false");
  if (!hardware.empty()) hints->set("mpi_hw_resource_type", hardware);
  hints->set("mpi_memory_alloc_kinds", kMemoryKinds);
  if (!asserted_kinds_.empty()) hints->set(kAssertedKinds, asserted_kinds_);
  return hints;
}

Error Communicator::set_error_handler(ErrorHandler& handler) {
  SHOAL_TRY(handler.check_suits(Target::communicator));
  error_handler_ = &handler;
  return {};
}

Error Communicator::drop_attributes() {
  const diagnosis::Journal::Bookmark call(engine.witness.journal);
  return delete_attributes(*this);
}

Error Communicator::free() {
  if (this == &process.world() || this == &process.self())
    return fail(ErrorClass::comm, "comm = {} is predefined, and cannot be freed",
                this == &process.world() ? "MPI_COMM_WORLD" : "MPI_COMM_SELF");
  SHOAL_TRY(drop_attributes());
  SHOAL_TRY(sign_off());
  SHOAL_TRY(send_buffer.flush());
  freed_ = true;
  if (team_) process.connections.leave(*this);
  return {};
}

}  // namespace shoal
