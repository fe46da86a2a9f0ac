#include "datatype/external32.hpp"

#include <algorithm>
#include <bit>

#include "datatype/scalar_formats.hpp"

namespace shoal {
namespace {

static_assert(std::endian::native == std::endian::little);

// The real numbers or integers that a basic type consists of.
struct Scalars {
  explicit Scalars(const Definition& basic)
      : each(element_parts(basic.element)),
        size(basic.size / each),
        external_size(basic.external_size / each),
        long_double(basic.element == Element::long_double || basic.element == Element::complex_long_double),
        is_signed(basic.element == Element::int64) {}

  int each;
  Bytes size;
  Bytes external_size;  // smaller for longs and wide characters, of which the low bytes are kept
  bool long_double;     // external32 has IEEE binary128 instead
  bool is_signed;       // matters only where the sizes differ
};

// Calls `visit(address, scalars)` for every scalar of `count` elements, in the order of the type map.
template <class Visit>
void for_each_scalar(std::uintptr_t address, Count count, const Definition& type, const Visit& visit) {
  if (type.basic()) {
    const Scalars scalars(type);
    for (Count i = 0; i < count * scalars.each; ++i)
      visit(reinterpret_cast<std::byte*>(address + i * scalars.size), scalars);
  } else if (type.size > 0) {
    for (Count i = 0; i < count; ++i, address += type.extent())
      for (Count repeat = 0; repeat < type.repeats; ++repeat)
        for (const Definition::Member& member : type.members)
          for_each_scalar(address + repeat * type.stride + member.displacement, member.length, *member.type,
                          visit);
  }
}

template <class From, class To>
void convert_in_place(std::byte* value) {
  typename From::Stored from;
  std::memcpy(&from, value, sizeof from);
  const typename To::Stored to = To::narrow(static_cast<typename To::Wide>(From::widen(from)));
  std::memcpy(value, &to, sizeof to);
}

using Binary128 = scalar::Plain<scalar::Quad>;

}  // namespace

void to_external32(const void* native, Count count, const Definition& type, std::byte* external) {
  for_each_scalar(reinterpret_cast<std::uintptr_t>(native), count, type,
                  [&](std::byte* value, const Scalars& scalars) {
                    std::byte converted[sizeof(long double)];
                    if (scalars.long_double) {
                      std::memcpy(converted, value, sizeof converted);
                      convert_in_place<scalar::LongDouble, Binary128>(converted);
                      value = converted;
                    }
                    external = std::reverse_copy(value, value + scalars.external_size, external);
                  });
}

void from_external32(void* native, Count count, const Definition& type, const std::byte* external) {
  for_each_scalar(reinterpret_cast<std::uintptr_t>(native), count, type,
                  [&](std::byte* value, const Scalars& scalars) {
                    const bool negative = scalars.is_signed && *external >= std::byte{0x80};
                    std::reverse_copy(external, external + scalars.external_size, value);
                    std::fill(value + scalars.external_size, value + scalars.size,
                              negative ? std::byte{0xff} : std::byte{0});
                    if (scalars.long_double) convert_in_place<Binary128, scalar::LongDouble>(value);
                    external += scalars.external_size;
                  });
}

}  // namespace shoal
