// Turns values into bytes and back, for another process of the same build. It takes plain values, containers,
// optionals, pairs, and structures whose fields() ties their members. Decoding trusts no length.
#pragma once

#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

namespace shoal {
namespace codec {

template <class T>
concept Optional = requires(T value) {
  value.has_value();
};
template <class T>
concept Container = requires(T value) {
  value.insert(value.end(), *value.begin());
};
template <class T>
concept Structure = requires(T value) {
  value.fields();
};

template <class Codec, class T>
void each_part(Codec& codec, T& value) {
  const auto each = [&](auto&... parts) { (codec(parts), ...); };
  if constexpr (Structure<T>)
    std::apply(each, value.fields());
  else
    std::apply(each, value);
}

struct Encoder {
  std::string bytes;

  template <class T>
  void operator()(const T& value) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (Optional<T>) {
      (*this)(value.has_value());
      if (value) (*this)(*value);
    } else if constexpr (Container<T>) {
      (*this)(value.size());
      for (const auto& element : value) (*this)(element);
    } else {
      each_part(*this, const_cast<T&>(value));
    }
  }
};

// A map's elements have constant keys.
template <class T>
struct Assignable : std::type_identity<T> {};
template <class Key, class Value>
struct Assignable<std::pair<const Key, Value>> : std::type_identity<std::pair<Key, Value>> {};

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
    } else if constexpr (Optional<T>) {
      char present = 0;
      (*this)(present);
      if (present) (*this)(value.emplace());
    } else if constexpr (Container<T>) {
      std::size_t size = 0;
      for ((*this)(size); size > 0 && !damaged; --size) {
        typename Assignable<typename T::value_type>::type element{};
        (*this)(element);
        value.insert(value.end(), std::move(element));
      }
    } else {
      each_part(*this, value);
    }
  }
};

}  // namespace codec

template <class T>
std::string encode(const T& value) {
  codec::Encoder encoder;
  encoder(value);
  return std::move(encoder.bytes);
}

// Empty unless `bytes` are exactly one value.
template <class T>
std::optional<T> decode(std::string_view bytes) {
  codec::Decoder decoder{bytes};
  T value{};
  decoder(value);
  if (decoder.damaged || !decoder.bytes.empty()) return std::nullopt;
  return value;
}

}  // namespace shoal
