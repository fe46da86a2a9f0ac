// An MPI window. An operation on a near member is complete, at the origin and at the target, when its call
// returns, unless a kernel does it. One on a far member is left with the courier. The calls that close or
// flush an epoch wait for those two. Ranks here are those of the window, have been checked, and may be
// kProcNull.
#pragma once

#include "base/cause.hpp"
#include "comm/attributes.hpp"
#include "comm/communicator.hpp"
#include "datatype/op.hpp"
#include "rma/courier.hpp"

namespace shoal::rma {

enum class Flavor : std::uint8_t { create, allocate, shared, dynamic };

// The target arguments of a call. `type` is committed, or else `count` is 0.
struct Place {
  int rank;
  Bytes disp;
  Count count;
  const Datatype* type;
};

class Window final : public Object {
 public:
  struct Wish {
    Flavor flavor;
    void* base;  // for Flavor::create
    Bytes size;
    Bytes disp_unit;
    const Info* info;  // may be null
  };
  static Result<Ref<Window>> make(Agent& agent, Communicator& comm, const Wish& wish,
                                  Ref<ErrorHandler> handler);
  // While the handle is still valid. After a success the caller drops its reference.
  Error free();

  // One rank's part, as this process sees it.
  struct Part {
    void* base;
    Bytes size;
    Bytes disp_unit;
  };
  Result<Part> shared_query(int rank) const;
  Error attach(void* base, Bytes size);
  Error detach(const void* base);

  void* base() const { return reinterpret_cast<void*>(members_[comm_->rank()].region.base); }
  void set_info(const Info* hints);
  Ref<Info> info() const { return hints_->dup(); }
  Communicator& comm() const { return *comm_; }
  Holder holder() { return {Target::window, *this, attributes_}; }

  // access.cpp
  Error put(const Buffer& origin, const Place& place);
  Error get(const Buffer& origin, const Place& place);
  // With a `result` it fetches too.
  Error accumulate(const Buffer& origin, const Buffer* result, const Place& place, const Op& op);
  Error compare_and_swap(const Buffer& origin, const Buffer& compare, const Buffer& result,
                         const Place& place);
  // For the operation that has just been made towards that rank. Null if it is complete.
  Result<Ref<Request>> request_for(int rank);

  // epochs.cpp
  Error fence(bool last);
  Error post(const Group& group);
  Error start(const Group& group);
  Error complete();
  Error wait();
  Result<bool> test();
  Error lock(int rank, bool exclusive, bool unchecked);
  Error unlock(int rank);
  Error lock_all(bool unchecked);
  Error unlock_all();
  Error flush(int rank, bool local);
  Error flush_all(bool local);
  Error sync();

  const Flavor flavor;
  std::string name;
  Ref<ErrorHandler> error_handler;
  // What the predefined attributes point to. The bindings fill it in, in their ABI's numbering.
  struct {
    Bytes size;
    int disp_unit;
    int flavor;
    int model;
  } predefined{};

 private:
  using Ending = Courier::Ending;
  using Hold = Courier::Hold;

  // What each member tells the others at the start.
  struct Card {
    Region region;
    Bytes disp_unit;
    shm::Offset desk;
    shm::Offset seat;
    Cause failure;
  };
  // This rank's access epoch towards a member. A started one becomes `posted` when it is first needed.
  enum class Access : std::uint8_t { none, started, posted, shared, exclusive, unchecked };
  struct Member {
    Region region;
    Bytes disp_unit;
    std::byte* near;  // its base in this process, if that is host memory which this process has mapped
    Seat* seat;       // null if it is far
    Access access = Access::none;
    std::uint32_t posts = 0;  // this rank's towards it, so far
    std::uint32_t completes = 0;

    bool locked() const { return access >= Access::shared; }
  };

  Window(Agent& agent, Ref<Communicator> comm, Flavor flavor, Ref<ErrorHandler> handler);

  Result<void*> find_memory(const Wish& wish);
  Error meet(Card own, Error failure);
  Error give_back();
  Error hire_courier(const Region& own);

  // access.cpp
  Result<Buffer> admit(const Place& place);
  [[gnu::cold]] Error refuse(const Place& place, bool outside_epoch) const;
  std::byte* near(int rank, const Buffer& target, const Buffer& own) const;
  // `guarded` says that it must be atomic. The caller then holds a near member's guard.
  Error perform(Operation operation, Span span, int rank, bool guarded);
  Error perform_dynamic(const Operation& operation, Span span, int rank, bool guarded);

  // epochs.cpp
  Result<std::vector<int>> ranks_of(const Group& group) const;
  Error check_no_access() const;
  Error check_idle() const;
  void signal(int rank, Ending ending);
  Error finish_all(Ending ending);
  void release_shares(int end);
  Error await_post(int rank);
  Error await_latch(int rank, bool to_share);
  bool exposure_over();
  void settle();

  Agent& agent_;
  p2p::Engine& engine_;
  const Ref<Communicator> comm_;  // the window's own
  std::vector<Member> members_;
  Seat* seat_ = nullptr;
  std::optional<Attached> attached_;
  std::unique_ptr<Courier> courier_;  // only if there are far members
  void* allocated_ = nullptr;
  mutable bool queried_ = false;  // the program may have the addresses of other members' memory
  bool reachable_ = false;        // all near members may use cross-process reads and writes

  bool fenced_ = false;        // the last fence began an epoch, unless another kind begins first
  Access all_ = Access::none;  // MPI_Win_lock_all
  int locks_ = 0;
  std::optional<std::vector<int>> targets_;  // MPI_Win_start
  std::optional<std::vector<int>> origins_;  // MPI_Win_post
  unsigned settles_ = 0;

  Ref<Info> hints_;
  Ref<Object> attributes_;
};

}  // namespace shoal::rma
