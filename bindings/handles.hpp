// Between the program's handles and the core's objects. Each kind has a flat table, and a handle is the first
// of its kind's range plus a slot. Predefined handles have whatever values their ABI gave them, and are found
// by hashing. No handle is ever dereferenced, so any garbage is safe to look up. The rank's lock guards all
// this.
#pragma once

#include <tuple>

#include "abi.hpp"
#include "base/object.hpp"

namespace shoal {

class Communicator;
class Datatype;
class ErrorHandler;
class Group;
class Info;
class Op;
class Request;
class Session;

namespace io {
class File;
}
namespace rma {
class Window;
}

namespace bindings {

// In the order of HandleKind. A message is a p2p::Message unless it is MPI_MESSAGE_NO_PROC.
template <HandleKind kind>
using ObjectOf = std::tuple_element_t<static_cast<int>(kind),
                                      std::tuple<Communicator, Group, Info, ErrorHandler, Request, Object,
                                                 rma::Window, io::File, Session, Op, Datatype>>;

// Has no constructor or destructor to run, since programs call MPI from both of theirs.
class HandleTables {
 public:
  Object* find(HandleKind kind, Handle handle) const {
    const Table& table = tables_[static_cast<int>(kind)];
    const Handle slot = handle - range_of(kind).first;
    if (slot < table.size) return table.entries[slot].object;
    const Known& known = known_[first_bucket(kind) + hash(kind, handle)];
    if (known.handle == handle) [[likely]]
      return known.object;
    return known_[probe(kind, handle)].object;
  }

  Object* at(HandleKind kind, int slot) const { return tables_[static_cast<int>(kind)].entries[slot].object; }

  // Each object that the program has made and still holds a handle to.
  template <class Visit>
  void for_each(HandleKind kind, const Visit& visit) const {
    const Table& table = tables_[static_cast<int>(kind)];
    for (std::uint32_t slot = table.predefined; slot < table.size; ++slot)
      if (const Entry& entry = table.entries[slot]; entry.uses > 0) visit(*entry.object);
  }

  // Makes `object` what the predefined handles with this slot stand for, for good.
  Handle predefine(HandleKind kind, int slot, Object& object);

  // Takes over a reference to the object. An object has one handle, however often it is handed out, and keeps
  // it until the program has freed it as often.
  Handle publish(HandleKind kind, Object& object) {
    Table& table = tables_[static_cast<int>(kind)];
    if (object.handle == 0) {
      if (table.free == 0) [[unlikely]]
        grow(kind);
      object.handle = table.free;
      table.free = table.entries[object.handle].next_free;
    } else if (table.entries[object.handle].uses > 0) {
      object.release();  // one is enough, and the count would wrap where a program need not free the handle
    }
    Entry& entry = table.entries[object.handle];
    entry.object = &object;
    ++entry.uses;
    return entry.handle;
  }

  // The same, but the handle is then as a predefined one that no call has handed out, until it is published.
  Handle reserve(HandleKind kind, Object& object) {
    const Handle handle = publish(kind, object);
    tables_[static_cast<int>(kind)].entries[object.handle].uses = 0;
    return handle;
  }

  // Undoes one publish(). False if there has been none.
  bool withdraw(HandleKind kind, Object& object) {
    Table& table = tables_[static_cast<int>(kind)];
    Entry& entry = table.entries[object.handle];
    if (entry.uses == 0) return false;
    if (--entry.uses > 0) return true;
    if (object.handle >= table.predefined) {
      entry.object = nullptr;
      entry.next_free = std::exchange(table.free, std::exchange(object.handle, 0));
    }
    object.release();
    return true;
  }

  bool is_predefined(HandleKind kind, const Object& object) const {
    return object.handle != 0 && object.handle < tables_[static_cast<int>(kind)].predefined;
  }

 private:
  struct Entry {
    Object* object;  // null if the slot is free
    Handle handle;
    std::uint64_t uses;
    std::uint32_t next_free;
  };
  struct Table {
    Entry* entries;
    std::uint32_t size;
    std::uint32_t predefined;  // slots below this are never free; slot 0 is never used
    std::uint32_t free;        // the first free slot, or 0
  };
  struct Known {
    Handle handle;
    Object* object;  // null if the bucket is empty
  };

  // Each kind has its own run of buckets. That of datatypes is the last, and longer.
  static constexpr int kBits = 5;
  static constexpr int kDatatypeBits = 9;
  static_assert(static_cast<int>(HandleKind::datatype) == kHandleKinds - 1);
  static constexpr int bits(HandleKind kind) { return kind == HandleKind::datatype ? kDatatypeBits : kBits; }
  static constexpr std::size_t first_bucket(HandleKind kind) {
    return static_cast<std::size_t>(kind) << kBits;
  }
  static std::size_t hash(HandleKind kind, Handle handle) {
    return static_cast<std::uint32_t>(handle) * 0x9e3779b1U >> (32 - bits(kind));
  }
  // The bucket that holds the handle, or else the empty one in which it belongs.
  [[gnu::pure]] std::size_t probe(HandleKind kind, Handle handle) const;

  // Throws std::bad_alloc.
  [[gnu::cold]] void grow(HandleKind kind);

  Table tables_[kHandleKinds];
  Known known_[((kHandleKinds - 1) << kBits) + (1 << kDatatypeBits)];
};

[[gnu::visibility("hidden")]] extern HandleTables handles;

// Null unless the handle is a live one of this kind.
template <HandleKind kind>
ObjectOf<kind>* find(Handle handle) {
  return static_cast<ObjectOf<kind>*>(handles.find(kind, handle));
}

// A handle for the program to keep: the null handle if there is no object.
template <HandleKind kind>
Handle publish(Ref<ObjectOf<kind>> object) {
  if (!object) return range_of(kind).null;
  const Handle handle = handles.publish(kind, *object);
  static_cast<void>(object.detach());
  return handle;
}

// A handle that the program passed by address, for a call that may free it.
template <HandleKind kind>
struct Held {
  void* place;
  ObjectOf<kind>* object = nullptr;

  bool predefined() const { return handles.is_predefined(kind, *object); }
  void free() const {
    store_handle(place, 0, range_of(kind).null);
    handles.withdraw(kind, *object);
  }
};

// A handle to pass to a callback. It is valid meanwhile even if the program has freed the object.
template <HandleKind kind>
class Lent {
 public:
  explicit Lent(ObjectOf<kind>& object) : handle(publish<kind>(&object)), object_(object) {}
  Lent(const Lent&) = delete;
  ~Lent() { handles.withdraw(kind, object_); }

  Handle handle;

 private:
  ObjectOf<kind>& object_;
};

}  // namespace bindings
}  // namespace shoal
