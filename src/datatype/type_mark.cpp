#include "datatype/type_mark.hpp"

#include <algorithm>
#include <unordered_map>

#include "datatype/definition.hpp"

namespace shoal {
namespace {

constexpr std::uint64_t kBase = 0x9e3779b97f4a7c15;

// A polynomial hash, so that it does not matter how a datatype groups its elements.
struct Sequence {
  std::uint64_t hash = 0;
  std::uint64_t shift = 1;  // kBase to the power of its length

  Sequence then(Sequence next) const { return {hash * next.shift + next.hash, shift * next.shift}; }

  Sequence times(Count count) const {
    Sequence all;
    for (Sequence doubled = *this; count > 0; count /= 2, doubled = doubled.then(doubled))
      if (count % 2 == 1) all = all.then(doubled);
    return all;
  }
};

class Hasher {
 public:
  bool packed = false;

  // Of the first `bytes` of an array.
  Sequence prefix(const Definition& type, Bytes bytes) {
    if (bytes == 0) return {};
    if (type.basic()) {
      packed |= type.builtin == Builtin::packed;
      return Sequence{static_cast<std::uint64_t>(type.element) + 1, kBase}.times(divide_up(bytes, type.size));
    }
    const Bytes list = type.size / type.repeats;
    if (!lists_.contains(&type)) lists_.emplace(&type, of_members(type, list));
    return lists_[&type].times(bytes / list).then(of_members(type, bytes % list));
  }

 private:
  Sequence of_members(const Definition& type, Bytes bytes) {
    Sequence sequence;
    for (const Definition::Member& member : type.members) {
      const Bytes taken = std::min(bytes, member.length * member.type->size);
      sequence = sequence.then(prefix(*member.type, taken));
      bytes -= taken;
    }
    return sequence;
  }

  std::unordered_map<const Definition*, Sequence> lists_;  // a definition may occur many times over
};

}  // namespace

TypeMark TypeMark::of(const Datatype& type, Bytes bytes) {
  if (bytes == 0 || type.size() == 0) return {};
  Hasher hasher;
  const Sequence sequence = hasher.prefix(type.definition(), bytes);
  if (hasher.packed) return {};
  const auto digest = static_cast<std::uint32_t>((sequence.hash ^ sequence.shift >> 17) * kBase >> 40);
  return {std::max(digest, 1U) & 0xffffff, static_cast<std::uint8_t>(type.builtin())};
}

std::string TypeMark::name() const {
  return builtin < kBuiltinCount ? Builtins()[static_cast<Builtin>(builtin)].name() : "a derived datatype";
}

}  // namespace shoal
