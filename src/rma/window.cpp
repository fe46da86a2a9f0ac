// The life of a window, and its memory.
#include "rma/window.hpp"

#include <algorithm>

#include "comm/founding.hpp"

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
}

Result<Ref<Window>> Window::make(Agent& agent, Communicator& comm, const Request& request,
                                 Ref<ErrorHandler> handler) {
  SHOAL_TRY(check_intra(comm));
  SHOAL_TRY(check_memory(request.flavor == Flavor::create ? request.base : &request, request.size));
  if (request.disp_unit <= 0)
    return fail(ErrorClass::disp, "disp_unit = {} is not positive", request.disp_unit);
  SHOAL_LET(copy, found_on_first(comm, comm.size()));
  copy->name = "a window";
  Ref<Window> window(new Window(agent, std::move(copy), request.flavor, std::move(handler)));
  window->set_info(request.info);

  Result<void*> base = window->find_memory(request);
  Result<Region> region = base.ok() ? agent.offer(*base, request.size) : base.take_error();
  const Card own{region.ok() ? *region : Region(), request.disp_unit};
  if (Error error = window->meet(own, region.take_error())) {
    agent.withdraw(own.region);
    static_cast<void>(window->give_back());
    return error;
  }
  return window;
}

Result<void*> Window::find_memory(const Request& request) {
  if (flavor == Flavor::create || flavor == Flavor::dynamic) return request.base;
  const auto allocate = [&](Bytes size) -> Result<void*> {
    SHOAL_LET(memory, agent_.heap.allocate(size, request.info, flavor == Flavor::shared));
    return allocated_ = memory;
  };
  if (flavor == Flavor::allocate) return allocate(request.size);

  // The parts lie one after another in a block of member 0's, or on pages of their own if all members agree.
  struct Wish {
    Bytes size;
    bool apart;
  };
  SHOAL_LET(wishes,
            gather_all(*comm_, Wish{request.size, *hints_->find("alloc_shared_noncontig") == "true"}));
  if (std::all_of(wishes.begin(), wishes.end(), [](const Wish& wish) { return wish.apart; }))
    return request.size > 0 ? allocate(request.size) : nullptr;
  Bytes total = 0;
  Bytes before = 0;
  for (int rank = 0; rank < comm_->size(); ++rank) {
    if (rank == comm_->rank()) before = total;
    if (__builtin_add_overflow(total, wishes[rank].size, &total)) total = INT64_MAX;
  }
  Error error = comm_->rank() == 0 ? allocate(total).take_error() : Error();
  shm::Offset block = agent_.heap.offset_of(allocated_);
  SHOAL_TRY(broadcast(*comm_, 0, &block, sizeof block));
  if (error) return error;
  if (block == 0) return fail(ErrorClass::no_mem, "rank 0 cannot get the window's {} bytes", total);
  return engine_.node.at(block) + before;
}

// If one member has failed, all do.
Error Window::meet(Card own, Error failure) {
  shm::Node& node = engine_.node;
  if (comm_->rank() == 0 && (own.seats = node.allocate(shared_bytes())) == 0)
    failure = fail(ErrorClass::no_mem, "no shared memory is left for a window of {} ranks", comm_->size());
  if (own.seats != 0) seats_ = node.at<Seat>(own.seats);
  own.desk = flavor == Flavor::dynamic ? agent_.desk() : own.region.desk;
  own.failure = failure.kind();
  SHOAL_LET(cards, gather_all(*comm_, own));
  if (failure) return failure;

  bool desks = false;
  bool reaches = true;
  for (const Card& card : cards) {
    if (card.failure != ErrorClass::success)
      return fail(card.failure, "rank {} cannot set up its part of the window", members_.size());
    const Region& region = card.region;
    std::byte* near = region.mapped != 0 ? node.at(region.mapped) : nullptr;
    if (std::ssize(members_) == comm_->rank() && !region.gpu)
      near = reinterpret_cast<std::byte*>(region.base);
    members_.push_back({region, card.disp_unit, near});
    desks |= card.desk != 0;
    reaches = reaches && (card.desk == 0 || region.gpu || agent_.can_reach(card.desk));
  }
  seats_ = node.at<Seat>(cards.front().seats);
  if (!desks) return {};

  SHOAL_LET(verdicts, gather_all(*comm_, int{reaches}));
  reachable_ = std::find(verdicts.begin(), verdicts.end(), 0) == verdicts.end();
  // The others have gone ahead, and would wait for this rank for ever.
  if (const Error error = reachable_ ? Error() : agent_.insist()) node.host.abort(error);
  return {};
}

Error Window::free() {
  SHOAL_TRY(check_idle());
  SHOAL_TRY(delete_attributes(holder()));
  SHOAL_TRY(coll::run(comm_->team(), {coll::Kind::barrier}));
  agent_.withdraw(members_[comm_->rank()].region);
  if (flavor == Flavor::dynamic) {
    Regions& regions = seats_[comm_->rank()].regions;
    for (const Region& region : regions.all(engine_.node)) agent_.withdraw(region);
    regions.clear(engine_.node);
    SHOAL_TRY(coll::run(comm_->team(), {coll::Kind::barrier}));  // before member 0 frees the seats
  }
  return give_back();
}

Error Window::give_back() {
  if (seats_ && comm_->rank() == 0) engine_.node.free(engine_.node.offset_of(seats_), shared_bytes());
  return agent_.heap.free(allocated_);
}

Window::Signals& Window::signals(int from, int to) const {
  auto* rows = reinterpret_cast<std::byte*>(seats_ + comm_->size());
  return reinterpret_cast<Signals*>(rows + from * row_bytes())[to];
}

Result<Window::Part> Window::shared_query(int rank) const {
  if (flavor == Flavor::dynamic) return fail(ErrorClass::rma_flavor, "win is a dynamic window");
  const auto has_memory = [](const Member& member) { return member.near && member.region.bytes > 0; };
  auto member = rank == kProcNull ? std::find_if(members_.begin(), members_.end(), has_memory)
                                  : members_.begin() + rank;
  if (member == members_.end()) member = members_.begin();
  return Part{member->near, member->near ? member->region.bytes : 0, member->disp_unit};
}

Error Window::attach(void* base, Bytes size) {
  if (flavor != Flavor::dynamic) return not_dynamic();
  SHOAL_TRY(check_memory(base, size));
  SHOAL_LET(region, agent_.offer(base, size));
  Seat& seat = seats_[comm_->rank()];
  const Holding holding(seat.guard, engine_);
  Error error = seat.regions.insert(engine_.node, region);
  if (error) agent_.withdraw(region);
  return error;
}

Error Window::detach(const void* base) {
  if (flavor != Flavor::dynamic) return not_dynamic();
  Seat& seat = seats_[comm_->rank()];
  const Holding holding(seat.guard, engine_);
  SHOAL_LET(region, seat.regions.erase(engine_.node, base));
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
