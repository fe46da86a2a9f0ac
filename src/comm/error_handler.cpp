#include "comm/error_handler.hpp"

#include "comm/process.hpp"

namespace shoal {

Error ErrorHandler::check_suits(Target target) const {
  if (action != Action::call_function || target == target_) return {};
  return fail(ErrorClass::errhandler, "errhandler was created for another kind of object");
}

int ErrorHandler::invoke(Process* process, Object* object, const Failure& failure) const {
  if (action == Action::return_code) return failure.code;
  if (action == Action::call_function) {
    const Ref<const ErrorHandler> running(this);  // the function may replace its own handler
    int code = failure.code;
    function_(object, code);
    return code;
  }
  // A job does not outlive any of its ranks, so aborting a communicator's members ends it too.
  abort_job(process, failure.error_class,
            text("shoal: {} called {}: {}", caller_name(process), failure.call, failure.message));
}

}  // namespace shoal
