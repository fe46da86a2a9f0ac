// The life of a window, and its memory.
#include "rma/window.hpp"

#include <algorithm>

#include "comm/founding.hpp"
#include "net/registrations.hpp"

namespace shoal::rma {
namespace {

// The standard's hints and their defaults. A program can read them back; only the last changes anything.
constexpr std::pair<const char*, const char*> kHints[] = {{"no_locks", "false"},
                                                          {"accumulate_ordering", "rar,raw,war,waw"},
                                                          {"accumulate_ops", "same_op_no_op"},
                                                          {"same_size", "false"},
                                                          {"mpi_accumulate_granularity", "0"},
                                                          {"same_disp_unit", "false"},
                                                          {"alloc_shared_noncontig", "false"}};

template <class T>
Result<std::vector<T>> gather_all(Communicator& comm, const T& own) {
  std::vector<T> all(comm.size());
  SHOAL_TRY(coll::run(comm.team(), {coll::Kind::allgather, bytes_side(comm, &own, sizeof(T)),
                                    bytes_side(comm, all.data(), sizeof(T))}));
  return all;
}

Error check_memory(const void* base, Bytes size) {
  if (size < 0) return fail(ErrorClass::size, "size = {} is negative", size);
  if (!base && size > 0) return fail(ErrorClass::base, "base is a null pointer, but size = {}", size);
  return {};
}

Error not_dynamic() { return fail(ErrorClass::rma_flavor, "win does not come from MPI_Win_create_dynamic"); }

}  // namespace

Window::Window(Agent& agent, Ref<Communicator> comm, Flavor flavor, Ref<ErrorHandler> handler)
    : flavor(flavor),
      error_handler(std::move(handler)),
      agent_(agent),
      engine_(agent.engine),
      comm_(std::move(comm)),
      hints_(make_ref<Info>()) {
  for (const auto& [key, value] : kHints) hints_->set(key, value);
  hints_->set("mpi_memory_alloc_kinds", kMemoryKinds);
}

Result<Ref<Window>> Window::make(Agent& agent, Communicator& comm, const Wish& wish,
                                 Ref<ErrorHandler> handler) {
  SHOAL_TRY(check_intra(comm));
  SHOAL_TRY(check_memory(wish.flavor == Flavor::create ? wish.base : &wish, wish.size));
  if (wish.disp_unit <= 0) return fail(ErrorClass::disp, "disp_unit = {} is not positive", wish.disp_unit);
  if (wish.flavor == Flavor::shared && has_far_members(comm))
    return fail(ErrorClass::rma_shared,
                "comm has ranks on other nodes or in other jobs, which cannot share memory; divide it with "
                "MPI_Comm_split_type and MPI_COMM_TYPE_SHARED");
  SHOAL_LET(copy, found_on_first(comm, comm.size()));
  copy->name = "a window";
  Ref<Window> window(new Window(agent, std::move(copy), wish.flavor, std::move(handler)));
  window->set_info(wish.info);

  Result<void*> base = window->find_memory(wish);
  Result<Region> region = base.ok() ? agent.offer(*base, wish.size) : base.take_error();
  const Card own{region.ok() ? *region : Region(), wish.disp_unit};
  if (Error error = window->meet(own, region.take_error())) {
    agent.withdraw(own.region);
    static_cast<void>(window->give_back());
    return error;
  }
  return window;
}

Result<void*> Window::find_memory(const Wish& wish) {
  if (flavor == Flavor::create || flavor == Flavor::dynamic) return wish.base;
  constexpr const char* kAlignment = "mpi_minimum_memory_alignment";
  if (const std::string* value = wish.info ? wish.info->find(kAlignment) : nullptr)
    hints_->set(kAlignment, *value);
  const auto allocate = [&](Bytes size) -> Result<void*> {
    SHOAL_LET(memory, agent_.heap.allocate(size, wish.info, flavor == Flavor::shared));
    return allocated_ = memory;
  };
  if (flavor == Flavor::allocate) return allocate(wish.size);

  // The parts lie one after another in a block of the first member that has one, and so is aligned as it
  // asks. If all members agree, they lie on pages of their own.
  struct Share {
    Bytes size;
    bool apart;
  };
  SHOAL_LET(shares, gather_all(*comm_, Share{wish.size, *hints_->find("alloc_shared_noncontig") == "true"}));
  if (std::all_of(shares.begin(), shares.end(), [](const Share& share) { return share.apart; }))
    return wish.size > 0 ? allocate(wish.size) : nullptr;
  Bytes total = 0;
  Bytes before = 0;
  for (int rank = 0; rank < comm_->size(); ++rank) {
    if (rank == comm_->rank()) before = total;
    if (__builtin_add_overflow(total, shares[rank].size, &total)) total = INT64_MAX;
  }
  const auto first =
      std::find_if(shares.begin(), shares.end(), [](const Share& share) { return share.size > 0; });
  const int owner = first == shares.end() ? 0 : static_cast<int>(first - shares.begin());
  Error error = comm_->rank() == owner ? allocate(total).take_error() : Error();
  struct {
    shm::Offset block;
    Cause failure;
  } grant{agent_.heap.offset_of(allocated_), Cause(error, owner)};
  SHOAL_TRY(broadcast(*comm_, owner, &grant, sizeof grant));
  if (grant.failure) return error ? std::move(error) : grant.failure.report();
  return engine_.node.at(grant.block) + before;
}

Error Window::hire_courier(const Region& own) {
  Memory* memory = flavor == Flavor::dynamic ? &attached_.emplace(seat_->regions, engine_.node) : own.gpu;
  const Span addresses =
      flavor == Flavor::dynamic ? Span{0, INT64_MAX} : Span{own.base, own.base + own.bytes};
  SHOAL_LET(courier, Courier::make(*comm_, *seat_, memory, addresses, true));
  courier_ = std::move(courier);
  return {};
}

// If one member has failed, all do.
Error Window::meet(Card own, Error failure) {
  shm::Node& node = engine_.node;
  if ((own.seat = node.allocate(Seat::bytes_for(comm_->size()))) != 0)
    seat_ = node.at<Seat>(own.seat);
  else
    failure = fail(ErrorClass::no_mem, "no shared memory is left for a window of {} ranks", comm_->size());
  if (!failure && has_far_members(*comm_)) failure = hire_courier(own.region);
  own.desk = flavor == Flavor::dynamic ? agent_.desk() : own.region.desk;
  if (failure) own.failure = Cause(failure, comm_->rank());
  SHOAL_LET(cards, gather_all(*comm_, own));
  if (failure) return failure;

  bool desks = false;
  bool reaches = true;
  for (int rank = 0; rank < comm_->size(); ++rank) {
    const Card& card = cards[rank];
    if (card.failure) return card.failure.report();
    const Region& region = card.region;
    Member& member = members_.emplace_back(Member{region, card.disp_unit});
    desks |= card.desk != 0;
    if (!engine_.near(comm_->job_rank_of(rank))) continue;
    member.seat = node.at<Seat>(card.seat);
    if (region.mapped != 0) member.near = node.at(region.mapped);
    if (rank == comm_->rank() && !region.gpu) member.near = reinterpret_cast<std::byte*>(region.base);
    reaches = reaches && (card.desk == 0 || region.gpu || agent_.can_reach(card.desk));
  }
  if (!desks) return {};

  SHOAL_LET(verdicts, gather_all(*comm_, int{reaches}));
  for (int rank = 0; rank < comm_->size(); ++rank)
    reaches = reaches && (verdicts[rank] || !members_[rank].seat);
  reachable_ = reaches;
  // The others have gone ahead, and would wait for this rank for ever.
  if (const Error error = reachable_ ? Error() : agent_.insist()) node.host.abort(error);
  return {};
}

Error Window::free() {
  SHOAL_TRY(check_idle());
  SHOAL_TRY(delete_attributes(holder()));
  // Whatever has failed was the program's to ask about, and must not keep the others waiting.
  static_cast<void>(finish_all(Ending::remote));
  SHOAL_TRY(coll::run(comm_->team(), {coll::Kind::barrier}));
  if (courier_) courier_->drain();
  if (queried_ || flavor == Flavor::shared)
    for (const Member& member : members_)
      if (member.seat && member.region.mapped != 0) net::drop_registrations(member.near, member.region.bytes);
  agent_.withdraw(members_[comm_->rank()].region);
  for (const Region& region : seat_->regions.all(engine_.node)) agent_.withdraw(region);
  seat_->regions.clear(engine_.node);
  return give_back();
}

Error Window::give_back() {
  courier_.reset();
  if (seat_) engine_.node.free(engine_.node.offset_of(seat_), Seat::bytes_for(comm_->size()));
  return agent_.heap.free(allocated_);
}

Result<Window::Part> Window::shared_query(int rank) const {
  if (flavor == Flavor::dynamic) return fail(ErrorClass::rma_flavor, "win is a dynamic window");
  queried_ = true;
  const auto has_memory = [](const Member& member) { return member.seat && member.region.bytes > 0; };
  auto member = rank == kProcNull ? std::find_if(members_.begin(), members_.end(), has_memory)
                                  : members_.begin() + rank;
  if (member == members_.end()) member = members_.begin();
  return Part{member->near, member->near ? member->region.bytes : 0, member->disp_unit};
}

Error Window::attach(void* base, Bytes size) {
  if (flavor != Flavor::dynamic) return not_dynamic();
  SHOAL_TRY(check_memory(base, size));
  SHOAL_LET(region, agent_.offer(base, size));
  const Holding holding(seat_->guard, engine_);
  Error error = seat_->regions.insert(engine_.node, region);
  if (error) agent_.withdraw(region);
  return error;
}

Error Window::detach(const void* base) {
  if (flavor != Flavor::dynamic) return not_dynamic();
  const Holding holding(seat_->guard, engine_);
  SHOAL_LET(region, seat_->regions.erase(engine_.node, base));
  agent_.withdraw(region);
  return {};
}

void Window::set_info(const Info* hints) {
  for (const auto& [key, usual] : kHints) {
    const std::string* value = hints ? hints->find(key) : nullptr;
    const bool is_flag = std::string_view(usual) == "false";
    if (value && (!is_flag || *value == "true" || *value == "false")) hints_->set(key, *value);
  }
}

}  // namespace shoal::rma
