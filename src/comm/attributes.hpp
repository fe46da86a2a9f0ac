// Attributes and their keyvals. Callbacks may call MPI, also on the object that they are about.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "base/error.hpp"
#include "comm/error_handler.hpp"

namespace shoal {

class Communicator;
class Datatype;
class Keyval;

using AttributeValue = std::optional<void*>;

// The callbacks may be empty. When a copy fails, those made before it are deleted from the new object, so a
// DeleteFunction may be given an object that has no handle yet.
using CopyFunction = std::function<Error(Object& old, int keyval, void* value, AttributeValue& copy)>;
using DeleteFunction = std::function<Error(Object& object, int keyval, void* value)>;

// The values behind the predefined keyvals, which every communicator has. The bindings overwrite those that
// depend on the ABI.
struct PredefinedAttributes {
  // Numbered as in the standard ABI.
  enum Key : int { kTagUb = 501, kIo, kHost, kWtimeIsGlobal, kAppnum, kLastUsedCode, kUniverseSize };

  static bool has(int keyval) { return keyval >= kTagUb && keyval <= kUniverseSize; }
  int& operator[](int keyval) { return values[keyval - kTagUb]; }

  std::array<int, kUniverseSize - kTagUb + 1> values;
};

// An object that has attributes.
struct Holder {
  Holder(Communicator& communicator);
  Holder(Datatype& datatype);
  Holder(Target target, Object& object, Ref<Object>& attributes)
      : target(target), object(object), attributes(attributes) {}

  Target target;
  Object& object;
  Ref<Object>& attributes;
};

// One rank's keyvals. A keyval that has been freed keeps its number until its last attribute is deleted.
class Keyvals {
 public:
  // No ABI has a predefined or invalid keyval between this and 2^29, so numbers need no translation.
  static constexpr int kFirst = 1024;

  Keyvals();
  Keyvals(const Keyvals&) = delete;
  ~Keyvals();

  PredefinedAttributes predefined{};

  int create(Target target, CopyFunction copy, DeleteFunction erase);
  Error free(Target target, int keyval);

  Error set(const Holder& holder, int keyval, void* value);
  Result<AttributeValue> get(const Holder& holder, int keyval);
  Error erase(const Holder& holder, int keyval);

 private:
  friend class Keyval;

  Result<Keyval*> find(Target target, int keyval) const;

  std::vector<Keyval*> slots_;  // by number; null where vacant
  std::vector<int> vacant_;
};

// For the dup calls. After a failure `to` has no attributes.
Error copy_attributes(const Holder& from, const Holder& to);
// For the free calls: newest first. Stops at the first failure, and that attribute stays.
Error delete_attributes(const Holder& holder);

}  // namespace shoal
