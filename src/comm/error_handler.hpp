// MPI_Errhandler. Needs no Process, so the predefined handlers belong to the bindings.
#pragma once

#include <functional>
#include <string_view>

#include "base/error.hpp"
#include "base/object.hpp"

namespace shoal {

class Process;

// What an error handler or a keyval was made for.
enum class Target : std::uint8_t { communicator, datatype, window, file, session };

// A failed call. Both numbers are those of the caller's ABI.
struct Failure {
  std::string_view call;  // "MPI_Send"
  std::string_view message;
  int code;
  int error_class;
};

class ErrorHandler final : public Object {
 public:
  enum class Action : std::uint8_t { are_fatal, abort, return_code, call_function };
  using Function = std::function<void(Object* object, int& code)>;

  explicit ErrorHandler(Action action) : action(action) {}
  ErrorHandler(Target target, Function function)
      : action(Action::call_function), target_(target), function_(std::move(function)) {}

  const Action action;

  Error check_suits(Target target) const;

  // Unless the handler ends the job, gives the code for the call to return, which a function may have
  // changed. `process` is null before MPI_Init.
  int invoke(Process* process, Object* object, const Failure& failure) const;

 private:
  Target target_ = Target::communicator;
  Function function_;
};

}  // namespace shoal
