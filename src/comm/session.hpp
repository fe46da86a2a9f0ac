// MPI_Session. All sessions and the world model share one Process, so a session is only what the program can
// set on it. Groups and communicators that derive from it keep it alive.
#pragma once

#include <array>

#include "comm/process.hpp"

namespace shoal {

inline constexpr std::array<std::string_view, 2> kProcessSets{"mpi://WORLD", "mpi://SELF"};

// The communicator whose members a process set has, or null. Case does not matter, as under MPICH.
Communicator* process_set(Process& process, const std::string& name);

class Session final : public Object {
 public:
  // Different threads may use different sessions, whatever level each has asked for.
  static constexpr ThreadLevel kThreadLevel = ThreadLevel::multiple;

  // Fails for hints, which may be null, that no session can be opened with.
  static Error check_hints(const Info* hints);

  // Takes over one of the process's uses.
  Session(Process& process, ErrorHandler& handler)
      : send_buffer(process.engine), process_(process), error_handler_(&handler) {}

  SendBuffer send_buffer;

  Ref<Info> info() const;
  Result<Ref<Group>> group_of(const std::string& set);

  ErrorHandler& error_handler() const { return *error_handler_; }
  Error set_error_handler(ErrorHandler& handler);

  // Waits for no other rank, except to receive what this one has yet to send.
  Error finalize();

 private:
  Process& process_;
  Ref<ErrorHandler> error_handler_;
};

}  // namespace shoal
