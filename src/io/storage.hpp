// A file as the operating system has it. Failures come back with the MPI class of their cause and the
// file's name, and a transfer that the system cuts short is carried on.
#pragma once

#include <sys/types.h>

#include <string>

#include "base/error.hpp"
#include "base/types.hpp"
#include "job/system.hpp"

namespace shoal::io {

class Storage {
 public:
  // `flags` and `permissions` are those of open(2).
  static Result<Storage> open(std::string path, int flags, mode_t permissions);
  static Error remove(const std::string& path);

  const std::string& path() const { return path_; }

  // Both add to `done` what they have moved, also if they then fail. A read stops at the end of the file.
  Error read(Bytes offset, std::byte* to, Bytes length, Bytes& done) const;
  Error write(Bytes offset, const std::byte* from, Bytes length, Bytes& done) const;

  Result<Bytes> size() const;
  Error resize(Bytes size) const;
  Error reserve(Bytes size) const;
  Error sync() const;
  Error close();

  // Waits until no other opening of the file holds a conflicting lock on these bytes. `length` is above 0.
  Error lock(Bytes offset, Bytes length, bool exclusive) const;
  void unlock() const;

 private:
  std::string path_;
  job::Descriptor descriptor_;
};

}  // namespace shoal::io
