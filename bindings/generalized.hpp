// A generalised request: an operation that the program carries out itself. Its callbacks run without the
// rank's lock, because they may wait for the thread that does the work.
#pragma once

#include "entry.hpp"

namespace shoal::bindings {

class Generalized final : public Request, p2p::Activity {
 public:
  // Any function may be null.
  struct Callbacks {
    int (*query)(void* state, void* status);
    int (*free)(void* state);
    int (*cancel)(void* state, int complete);
    int (*poll)(void* state, void* status);  // MPICH's extension: called whenever the rank waits or tests
    void* state;
  };

  explicit Generalized(const Callbacks& callbacks) : callbacks_(callbacks) {}

  // Its handle is valid until finish(), even if the program frees it first.
  void start() override;
  Error cancel() override;
  Error finish();

  // Has the program fill status `i`, which is empty.
  Error query(Statuses statuses, int i);
  // The program has no more use for it. The later of this and finish() calls the free function.
  Error let_go();

 private:
  bool advance() override;
  int awaited() const override { return p2p::kClock; }
  Error free_if_over();

  const Callbacks callbacks_;
  bool polling_ = false;  // the poll function may call MPI, which would poll again
  Error poll_failure_;
};

}  // namespace shoal::bindings
