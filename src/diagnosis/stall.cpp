#include "diagnosis/stall.hpp"

#include <algorithm>
#include <cstring>
#include <type_traits>

namespace shoal::diagnosis {
namespace {

// Applies `codec` to each field of a `value`, which may be const.
template <class Codec, class T>
void fields(Codec& codec, T& value) {
  const auto each = [&](auto&... field) { (codec(field), ...); };
  using Plain = std::remove_const_t<T>;
  if constexpr (std::is_same_v<Plain, Need>)
    each(value.each, value.comm, value.any_member, value.every_member, value.sequence);
  else if constexpr (std::is_same_v<Plain, Item>)
    each(value.kind, value.comm, value.peer, value.tag, value.bytes, value.sequence, value.name);
  else if constexpr (std::is_same_v<Plain, Wait>)
    each(value.call, value.frames, value.any, value.of_requests, value.finalizing, value.needs, value.items,
         value.pending);
  else if constexpr (std::is_same_v<Plain, Comm>)
    each(value.id, value.name, value.begun, value.members);
  else
    each(value.waits, value.background, value.unreceived, value.comms, value.strict, value.sessions,
         value.could_buffer, value.other_threads, value.calls);
}

template <class T>
constexpr bool kIsContainer = requires {
  typename T::value_type;
};

struct Encoder {
  std::string bytes;

  template <class T>
  void operator()(const T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (kIsContainer<T>) {
      (*this)(value.size());
      for (const auto& element : value) (*this)(element);
    } else {
      fields(*this, value);
    }
  }
};

struct Decoder {
  std::string_view bytes;
  bool damaged = false;

  template <class T>
  void operator()(T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      damaged |= bytes.size() < sizeof value;
      if (damaged) return;
      std::memcpy(&value, bytes.data(), sizeof value);
      bytes.remove_prefix(sizeof value);
    } else if constexpr (kIsContainer<T>) {
      std::size_t size = 0;
      for ((*this)(size); size > 0 && !damaged; --size) {
        typename T::value_type element{};
        (*this)(element);
        value.insert(value.end(), std::move(element));
      }
    } else {
      fields(*this, value);
    }
  }
};

}  // namespace

void Wait::add(Need need, Item item) {
  needs.insert(std::move(need));
  if (items.size() < kMostItems) items.push_back(std::move(item));
  ++pending;
}

const Comm* Stall::comm(CommId id) const {
  const auto found =
      std::find_if(comms.begin(), comms.end(), [&](const Comm& comm) { return comm.id == id; });
  return found == comms.end() ? nullptr : &*found;
}

std::string Stall::encode() const {
  Encoder encoder;
  encoder(*this);
  return std::move(encoder.bytes);
}

std::optional<Stall> Stall::decode(std::string_view bytes) {
  Decoder decoder{bytes};
  Stall stall;
  decoder(stall);
  if (decoder.damaged || !decoder.bytes.empty()) return std::nullopt;
  return stall;
}

}  // namespace shoal::diagnosis
