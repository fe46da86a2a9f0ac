#include "io/storage.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace shoal::io {
namespace {

ErrorClass class_of(int number) {
  switch (number) {
    case EACCES:
    case EPERM:
      return ErrorClass::access;
    case EEXIST:
      return ErrorClass::file_exists;
    case ENOENT:
      return ErrorClass::no_such_file;
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR:
      return ErrorClass::bad_file;
    case ENOSPC:
    case EFBIG:
      return ErrorClass::no_space;
    case EDQUOT:
      return ErrorClass::quota;
    case EROFS:
      return ErrorClass::read_only;
    case EBUSY:
    case ETXTBSY:
      return ErrorClass::file_in_use;
    case ENOMEM:
      return ErrorClass::no_mem;
    case EFAULT:
      return ErrorClass::buffer;
    default:
      return ErrorClass::io;
  }
}

Error failure(std::string_view action, const std::string& path, int number = errno) {
  return fail(class_of(number), "cannot {} \"{}\": {}", action, path, std::strerror(number));
}

// Locks of the open file, and not of the process, which would lose them on closing any other descriptor.
int set_lock(int descriptor, short type, Bytes offset, Bytes length) {
  const flock range{.l_type = type, .l_whence = SEEK_SET, .l_start = offset, .l_len = length};
  return static_cast<int>(TEMP_FAILURE_RETRY(fcntl(descriptor, F_OFD_SETLKW, &range)));
}

// Returns the error's number.
int allocate(int descriptor, Bytes size) {
  int number = size > 0 ? EINTR : 0;
  while (number == EINTR) number = posix_fallocate(descriptor, 0, size);
  return number;
}

}  // namespace

Result<Storage> Storage::open(std::string path, int flags, mode_t permissions) {
  Storage storage;
  storage.descriptor_ = job::Descriptor(
      static_cast<int>(TEMP_FAILURE_RETRY(::open(path.c_str(), flags | O_CLOEXEC, permissions))));
  struct stat facts {};
  if (!storage.descriptor_ || fstat(storage.descriptor_.get(), &facts) != 0) return failure("open", path);
  if (S_ISDIR(facts.st_mode)) return failure("open", path, EISDIR);
  storage.path_ = std::move(path);
  return storage;
}

Error Storage::remove(const std::string& path) {
  return unlink(path.c_str()) == 0 ? Error() : failure("delete", path);
}

Error Storage::read(Bytes offset, std::byte* to, Bytes length, Bytes& done) const {
  while (length > 0) {
    const Bytes moved = TEMP_FAILURE_RETRY(pread(descriptor_.get(), to, length, offset));
    if (moved == 0) break;
    if (moved < 0) {
      const int number = errno;
      return failure(text("read {} bytes at offset {} of", length, offset), path_, number);
    }
    to += moved;
    offset += moved;
    length -= moved;
    done += moved;
  }
  return {};
}

Error Storage::write(Bytes offset, const std::byte* from, Bytes length, Bytes& done) const {
  while (length > 0) {
    const Bytes moved = TEMP_FAILURE_RETRY(pwrite(descriptor_.get(), from, length, offset));
    if (moved <= 0) {
      const int number = moved < 0 ? errno : ENOSPC;
      return failure(text("write {} bytes at offset {} of", length, offset), path_, number);
    }
    from += moved;
    offset += moved;
    length -= moved;
    done += moved;
  }
  return {};
}

Result<Bytes> Storage::size() const {
  struct stat facts {};
  if (fstat(descriptor_.get(), &facts) != 0) return failure("get the size of", path_);
  return Bytes{facts.st_size};
}

Error Storage::resize(Bytes size) const {
  if (TEMP_FAILURE_RETRY(ftruncate(descriptor_.get(), size)) == 0) return {};
  return failure("resize", path_);
}

Error Storage::reserve(Bytes size) const {
  int number = allocate(descriptor_.get(), size);
  // Where the file system cannot do it, as on NFS 3, the C library reads and rewrites each block.
  if (number == EBADF) {
    const job::Descriptor both(
        ::open(text("/proc/self/fd/{}", descriptor_.get()).c_str(), O_RDWR | O_CLOEXEC));
    number = both ? allocate(both.get(), size) : errno;
  }
  return number == 0 ? Error() : failure(text("allocate {} bytes for", size), path_, number);
}

Error Storage::sync() const {
  // EINVAL: a device such as /dev/null, which keeps nothing.
  if (TEMP_FAILURE_RETRY(fsync(descriptor_.get())) == 0 || errno == EINVAL) return {};
  return failure("flush", path_);
}

Error Storage::close() {
  // A network file system may report only now that earlier writes have failed.
  return ::close(descriptor_.release()) == 0 || errno == EINTR ? Error() : failure("close", path_);
}

Error Storage::lock(Bytes offset, Bytes length, bool exclusive) const {
  if (set_lock(descriptor_.get(), exclusive ? F_WRLCK : F_RDLCK, offset, length) == 0) return {};
  return failure("take the lock that atomic mode needs on", path_);
}

void Storage::unlock() const { set_lock(descriptor_.get(), F_UNLCK, 0, 0); }

}  // namespace shoal::io
