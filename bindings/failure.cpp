#include "failure.hpp"

#include <atomic>
#include <cstdlib>
#include <exception>
#include <new>
#include <stdexcept>

#include "io/file.hpp"
#include "job/system.hpp"
#include "rma/window.hpp"

namespace shoal::bindings {
namespace {

// Above every ABI's classes. With this many multiples a code stays within the standard's MPI_ERR_LASTCODE.
constexpr int kClassLimit = 128;
constexpr int kMultiples = 127;

int native_class(ErrorClass kind) {
  return to_native(Choice::error, static_cast<int>(kind)).value_or(kNative.err_other);
}

// It takes memory to unwind and to say that none is left, so some is set aside until an allocation fails. The
// handlers are those of the library's own libstdc++, and not the program's.
class Reserve {
 public:
  Reserve() {
    refill();
    std::set_new_handler([] {
      replace(nullptr);
      throw std::bad_alloc();
    });
    std::set_terminate(end_process);
  }
  ~Reserve() { replace(nullptr); }

  static void refill() {
    constexpr Bytes kBytes = 96 * kKiB;  // malloc would map much more apart, and return it to the system
    if (!block_) replace(std::malloc(kBytes));
  }

 private:
  // Where no call can return an error, as in a destructor or once the reserve has gone.
  [[noreturn]] static void end_process() {
    try {
      if (std::current_exception()) throw;
    } catch (const std::bad_alloc&) {
      job::write_all(STDERR_FILENO, "shoal: a rank has run out of memory\n");
      _exit(native_class(ErrorClass::no_mem));
    } catch (...) {
      __gnu_cxx::__verbose_terminate_handler();
    }
    std::abort();
  }

  static void replace(void* block) { std::free(block_.exchange(block)); }

  static inline std::atomic<void*> block_;
} const reserve;

int record(ErrorClass kind, std::string message) {
  Permanent& state = permanent();
  if (state.own_code != 0 && kind != ErrorClass::in_status && message.ends_with(state.own_failure))
    return state.own_code;
  int code = native_class(kind);
  // The standard has programs compare a result with MPI_ERR_IN_STATUS itself.
  if (!kAbi.errors_are_classes && kind != ErrorClass::in_status) {
    state.failures = state.failures % kMultiples + 1;
    code += state.failures * kClassLimit;
  }
  state.messages[code] = std::move(message);
  return code;
}

// MPI 4 sends a failure that concerns no communicator to MPI_COMM_SELF. Programs written for earlier versions
// expect it on MPI_COMM_WORLD, and leave the other's handler alone.
Communicator& fallback(Process& process) {
  return &process.self().error_handler() == permanent().fatal.get() ? process.world() : process.self();
}

}  // namespace

int raise(const char* call, Scope scope, Error error) {
  Permanent& state = permanent();
  const Ref<Object> blamed = std::move(state.blamed);
  Ref<Communicator> comm = dynamic_cast<Communicator*>(blamed.get());
  Ref<io::File> file = dynamic_cast<io::File*>(blamed.get());
  if (!file && scope.kind == HandleKind::file) file = find<HandleKind::file>(handle_of(scope.handle));
  Ref<ErrorHandler> handler;
  const Ref<Session> session =
      scope.kind == HandleKind::session ? find<HandleKind::session>(handle_of(scope.handle)) : nullptr;
  if (session) handler = &session->error_handler();
  const Ref<rma::Window> win =
      scope.kind == HandleKind::win ? find<HandleKind::win>(handle_of(scope.handle)) : nullptr;
  if (win) handler = win->error_handler;
  if (file || scope.kind == HandleKind::file) handler = file ? file->error_handler : state.file_handler;
  if (scope.kind == HandleKind::errhandler) handler = find<HandleKind::errhandler>(handle_of(scope.handle));
  if (!handler && !comm && runtime.running) {
    comm = find<HandleKind::comm>(handle_of(scope.handle));
    if (!comm) comm = &fallback(process());
  }
  if (!handler) handler = comm ? Ref(&comm->error_handler()) : state.fatal;

  const int code = record(error.kind(), text("{}: {}", call, error.message()));
  Object* object = session ? static_cast<Object*>(session.get()) : comm.get();
  if (win) object = win.get();
  if (file) object = file.get();
  const int result =
      handler->invoke(runtime.started, object, {call, error.message(), code, native_class(error.kind())});
  Reserve::refill();
  return result;
}

void call_handler(const char* call, ErrorHandler& handler, Object* object, int code) {
  Result<int> error_class = class_of(code);
  Result<std::string> string = string_of(code);
  const std::string message = string.ok() && !string->empty() ? *string : text("error code {}", code);
  handler.invoke(runtime.started, object,
                 {call, message, code, error_class.ok() ? *error_class : kNative.err_unknown});
}

Error blame(Object* owner, Error error) {
  if (error) permanent().blamed = owner;
  return error;
}

int code_of(const Error& error) { return record(error.kind(), std::string(error.message())); }

Error error_of(const std::exception& exception) {
  if (dynamic_cast<const std::bad_alloc*>(&exception) || dynamic_cast<const std::length_error*>(&exception))
    return fail(ErrorClass::no_mem, "out of memory");
  return fail(ErrorClass::intern, "{}", exception.what());
}

Error error_of_callback(const char* callback, int code) {
  if (code == 0) return {};
  Result<int> native = class_of(code);
  const int standard = native.ok() ? to_standard(Choice::error, *native).value_or(0) : 0;
  const bool usable = standard > 0 && standard <= static_cast<int>(ErrorClass::abi);
  Error error = fail(usable ? static_cast<ErrorClass>(standard) : ErrorClass::other,
                     "the {} function returned {}", callback, code);
  if (Permanent& state = permanent(); state.codes.class_of(code)) {
    state.own_failure = error.message();
    state.own_code = code;
  }
  return error;
}

Result<int> class_of(int code) {
  const Permanent& state = permanent();
  if (const std::optional<int> added = state.codes.class_of(code)) return *added;
  if (code == kNative.err_lastcode || to_standard(Choice::error, code)) return code;
  if (state.messages.contains(code)) return code % kClassLimit;
  return fail(ErrorClass::arg, "errorcode = {} is not an error code", code);
}

Result<std::string> string_of(int code) {
  const Permanent& state = permanent();
  if (const auto added = state.codes.string_of(code)) return std::string(*added);
  SHOAL_LET(error_class, class_of(code));
  const int standard =
      to_standard(Choice::error, error_class).value_or(static_cast<int>(ErrorClass::unknown));
  if (standard > static_cast<int>(ErrorClass::abi)) return text("error {} of the tool interface", code);
  const auto kind = static_cast<ErrorClass>(standard);
  const auto message = state.messages.find(code);
  return text("{}: {}", class_name(kind),
              message != state.messages.end() ? message->second : class_string(kind));
}

}  // namespace shoal::bindings
