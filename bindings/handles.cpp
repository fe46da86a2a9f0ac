#include "handles.hpp"

#include <algorithm>
#include <cstdlib>
#include <new>

#include "datatype/builtin.hpp"

namespace shoal::bindings {
namespace {

// Datatypes have the most predefined handles, and operations the next most.
constexpr std::uint32_t predefined_slots(HandleKind kind) {
  return kind == HandleKind::datatype ? kBuiltinCount + 1 : 16;
}

}  // namespace

constinit HandleTables handles{};

Handle HandleTables::predefine(HandleKind kind, int slot, Object& object) {
  Table& table = tables_[static_cast<int>(kind)];
  if (table.size == 0) grow(kind);
  Entry& entry = table.entries[slot];
  object.retain();
  object.handle = slot;
  entry.object = &object;
  // Backwards, so that a handle's own name wins over its further ones.
  for (std::size_t i = kTables.predefined.size(); i-- > 0;) {
    const PredefinedHandle& predefined = kTables.predefined[i];
    if (predefined.kind != kind || predefined.slot != slot) continue;
    entry.handle = predefined.value;
    known_[probe(kind, predefined.value)] = {predefined.value, &object};
  }
  return entry.handle;
}

std::size_t HandleTables::probe(HandleKind kind, Handle handle) const {
  for (std::size_t i = hash(kind, handle);; ++i) {
    const std::size_t bucket = first_bucket(kind) + i % (std::size_t{1} << bits(kind));
    if (known_[bucket].handle == handle || !known_[bucket].object) return bucket;
  }
}

void HandleTables::grow(HandleKind kind) {
  Table& table = tables_[static_cast<int>(kind)];
  table.predefined = predefined_slots(kind);
  const std::uint32_t size = std::min(2 * std::max(table.size, table.predefined), kMaxHandles);
  void* entries = size > table.size ? std::realloc(table.entries, size * sizeof(Entry)) : nullptr;
  if (!entries) throw std::bad_alloc();
  table.entries = static_cast<Entry*>(entries);
  for (std::uint32_t slot = size; slot-- > table.size;) {
    table.entries[slot] = {.handle = range_of(kind).first + slot, .next_free = table.free};
    if (slot >= table.predefined) table.free = slot;
  }
  table.size = size;
}

}  // namespace shoal::bindings
