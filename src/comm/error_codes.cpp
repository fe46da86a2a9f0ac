#include "comm/error_codes.hpp"

#include <iterator>

namespace shoal {
namespace {

struct ClassText {
  const char* name;
  const char* string;
};

// In the order of ErrorClass.
constexpr ClassText kClasses[] = {
    {"MPI_SUCCESS", "no error"},
    {"MPI_ERR_BUFFER", "invalid buffer"},
    {"MPI_ERR_COUNT", "invalid count"},
    {"MPI_ERR_TYPE", "invalid datatype"},
    {"MPI_ERR_TAG", "invalid tag"},
    {"MPI_ERR_COMM", "invalid communicator"},
    {"MPI_ERR_RANK", "invalid rank"},
    {"MPI_ERR_REQUEST", "invalid request"},
    {"MPI_ERR_ROOT", "invalid root"},
    {"MPI_ERR_GROUP", "invalid group"},
    {"MPI_ERR_OP", "invalid operation"},
    {"MPI_ERR_TOPOLOGY", "invalid topology"},
    {"MPI_ERR_DIMS", "invalid dimensions"},
    {"MPI_ERR_ARG", "invalid argument"},
    {"MPI_ERR_UNKNOWN", "unknown error"},
    {"MPI_ERR_TRUNCATE", "message truncated"},
    {"MPI_ERR_OTHER", "error of no other class"},
    {"MPI_ERR_INTERN", "internal error"},
    {"MPI_ERR_PENDING", "request still pending"},
    {"MPI_ERR_IN_STATUS", "the error codes are in the statuses"},
    {"MPI_ERR_ACCESS", "permission denied"},
    {"MPI_ERR_AMODE", "invalid access mode"},
    {"MPI_ERR_ASSERT", "invalid assertion"},
    {"MPI_ERR_BAD_FILE", "invalid file name"},
    {"MPI_ERR_BASE", "invalid base address"},
    {"MPI_ERR_CONVERSION", "a data conversion function failed"},
    {"MPI_ERR_DISP", "invalid displacement"},
    {"MPI_ERR_DUP_DATAREP", "data representation already registered"},
    {"MPI_ERR_FILE_EXISTS", "file exists"},
    {"MPI_ERR_FILE_IN_USE", "file in use"},
    {"MPI_ERR_FILE", "invalid file"},
    {"MPI_ERR_INFO_KEY", "invalid info key"},
    {"MPI_ERR_INFO_NOKEY", "info key not set"},
    {"MPI_ERR_INFO_VALUE", "invalid info value"},
    {"MPI_ERR_INFO", "invalid info object"},
    {"MPI_ERR_IO", "input or output failed"},
    {"MPI_ERR_KEYVAL", "invalid keyval"},
    {"MPI_ERR_LOCKTYPE", "invalid lock type"},
    {"MPI_ERR_NAME", "service name not published"},
    {"MPI_ERR_NO_MEM", "out of memory"},
    {"MPI_ERR_NOT_SAME", "ranks disagree about a collective call"},
    {"MPI_ERR_NO_SPACE", "no space left"},
    {"MPI_ERR_NO_SUCH_FILE", "no such file"},
    {"MPI_ERR_PORT", "invalid port name"},
    {"MPI_ERR_QUOTA", "quota exceeded"},
    {"MPI_ERR_READ_ONLY", "file is read-only"},
    {"MPI_ERR_RMA_ATTACH", "memory cannot be attached to the window"},
    {"MPI_ERR_RMA_CONFLICT", "conflicting accesses to a window"},
    {"MPI_ERR_RMA_RANGE", "access outside the window"},
    {"MPI_ERR_RMA_SHARED", "memory cannot be shared"},
    {"MPI_ERR_RMA_SYNC", "wrong synchronisation of a window"},
    {"MPI_ERR_SERVICE", "invalid service name"},
    {"MPI_ERR_SIZE", "invalid size"},
    {"MPI_ERR_SPAWN", "processes could not be spawned"},
    {"MPI_ERR_UNSUPPORTED_DATAREP", "unsupported data representation"},
    {"MPI_ERR_UNSUPPORTED_OPERATION", "unsupported operation"},
    {"MPI_ERR_WIN", "invalid window"},
    {"MPI_ERR_RMA_FLAVOR", "wrong flavor of window"},
    {"MPI_ERR_PROC_ABORTED", "a peer has aborted"},
    {"MPI_ERR_VALUE_TOO_LARGE", "value too large for its output argument"},
    {"MPI_ERR_SESSION", "invalid session"},
    {"MPI_ERR_ERRHANDLER", "invalid error handler"},
    {"MPI_ERR_ABI", "invalid use of the ABI"},
};
static_assert(std::size(kClasses) == static_cast<std::size_t>(ErrorClass::abi) + 1);

const ClassText& text_of(ErrorClass kind) {
  const auto index = static_cast<std::size_t>(kind);
  return index < std::size(kClasses) ? kClasses[index] : kClasses[static_cast<int>(ErrorClass::unknown)];
}

}  // namespace

std::string_view class_name(ErrorClass kind) { return text_of(kind).name; }
std::string_view class_string(ErrorClass kind) { return text_of(kind).string; }

int ErrorCodes::add_class() {
  const int number = last_used() + 1;
  added_[number] = {number};
  return number;
}

Result<int> ErrorCodes::add_code(int error_class) {
  if (error_class < 0 || (error_class > last_predefined_ && class_of(error_class) != error_class))
    return fail(ErrorClass::arg, "errorclass = {} is not an error class", error_class);
  const int number = last_used() + 1;
  added_[number] = {error_class};
  return number;
}

Error ErrorCodes::add_string(int code, std::string_view string) {
  SHOAL_LET(added, find("errorcode", code));
  added->string = string;
  return {};
}

Error ErrorCodes::remove_class(int error_class) {
  SHOAL_LET(added, find("errorclass", error_class));
  if (added->error_class != error_class)
    return fail(ErrorClass::arg, "errorclass = {} is an error code, not a class", error_class);
  if (added->string) return fail(ErrorClass::arg, "errorclass = {} still has a string", error_class);
  for (const auto& [code, other] : added_)
    if (code != error_class && other.error_class == error_class)
      return fail(ErrorClass::arg, "errorclass = {} still has the error code {}", error_class, code);
  added_.erase(error_class);
  return {};
}

Error ErrorCodes::remove_code(int code) {
  SHOAL_LET(added, find("errorcode", code));
  if (added->error_class == code)
    return fail(ErrorClass::arg, "errorcode = {} is an error class, not a code", code);
  if (added->string) return fail(ErrorClass::arg, "errorcode = {} still has a string", code);
  added_.erase(code);
  return {};
}

Error ErrorCodes::remove_string(int code) {
  SHOAL_LET(added, find("errorcode", code));
  if (!added->string) return fail(ErrorClass::arg, "errorcode = {} has no string", code);
  added->string.reset();
  return {};
}

std::optional<int> ErrorCodes::class_of(int code) const {
  const auto found = added_.find(code);
  if (found == added_.end()) return std::nullopt;
  return found->second.error_class;
}

std::optional<std::string_view> ErrorCodes::string_of(int code) const {
  const auto found = added_.find(code);
  if (found == added_.end()) return std::nullopt;
  return found->second.string ? std::string_view(*found->second.string) : std::string_view("");
}

Result<ErrorCodes::Added*> ErrorCodes::find(std::string_view argument, int code) {
  const auto found = added_.find(code);
  if (found == added_.end())
    return fail(ErrorClass::arg, "{} = {} was not added by the program", argument, code);
  return &found->second;
}

}  // namespace shoal
