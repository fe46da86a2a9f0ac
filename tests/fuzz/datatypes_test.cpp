// Datatypes made from any arguments. tests/datatype compares the sensible ones with their type maps.
#include <array>

#include "datatype/fixture.hpp"
#include "fuzz/fuzz.hpp"

namespace shoal {
namespace {

class FuzzedTypes : public DatatypeTest {
 protected:
  static std::int64_t number(Random& random) {
    if (!random.one_in(8)) return random.between(random.one_in(6) ? -9 : 0, 9);
    const std::uint64_t edge =
        (std::uint64_t{1} << random.pick(List{31, 32, 60, 61, 62, 63})) + random.between(-1, 1);
    return static_cast<std::int64_t>(random.one_in(3) ? -edge : edge);
  }

  static NewType derive(Random& random, const std::vector<Ref<Datatype>>& known) {
    constexpr Form kForm = Form::large;
    constexpr ArrayConstants kAbi;
    std::array<std::int64_t, 3> a{}, b{}, c{};
    for (auto* numbers : {&a, &b, &c})
      for (std::int64_t& each : *numbers) each = number(random);
    const int count = static_cast<int>(random.between(0, 3));
    const int order = random.one_in(2) ? kAbi.order_c : kAbi.order_fortran;
    Datatype& old = *known.back();
    const std::array members{&old, random.pick(known).get(), random.pick(known).get()};
    const std::array ways{kAbi.distribute_block, kAbi.distribute_cyclic, kAbi.distribute_none};
    const std::array distribs{random.pick(ways), random.pick(ways), random.pick(ways)};
    const std::array grid{2, 1, 1};
    switch (random.between(0, 8)) {
      case 0:
        return type_contiguous(kForm, a[0], old);
      case 1:
        return type_vector(kForm, a[0], b[0], c[0], old);
      case 2:
        return type_hvector(kForm, a[0], b[0], c[0], old);
      case 3:
        return type_indexed(kForm, count, a.data(), b.data(), old);
      case 4:
        return type_hindexed_block(kForm, count, a[0], b.data(), old);
      case 5:
        return type_struct(kForm, count, a.data(), b.data(), members.data());
      case 6:
        return type_subarray(kForm, count, a.data(), b.data(), c.data(), order, old);
      case 7:
        return type_darray(kForm, 2, static_cast<int>(c[0] & 1), count, a.data(), distribs.data(), b.data(),
                           grid.data(), order, old);
      default:
        return type_resized(kForm, old, a[0], b[0]);
    }
  }

  // The sanitizer guards both ends of the memory that the type says it covers.
  static void copy_a_piece(Random& random, const Datatype& type) {
    constexpr Bytes kSmall = 1 << 16;
    if (type.size() == 0 || type.true_extent() > kSmall || type.true_lb() < -kSmall ||
        type.true_lb() > kSmall)
      return;
    Data memory = random.data(type.true_extent());
    const Data before = memory;
    std::byte* base = memory.data() - type.true_lb();
    const Bytes offset = random.between(0, type.size() - 1);
    Data packed(random.between(1, std::min(type.size() - offset, Bytes{512})));
    type.pack(base, offset, packed.data(), std::ssize(packed));
    type.unpack(base, offset, packed.data(), std::ssize(packed));
    EXPECT_EQ(memory, before);
  }
};

TEST_F(FuzzedTypes, AreRefusedOrStayInsideTheirBounds) {
  fuzz(10000, [&](Random& random) {
    std::vector<Ref<Datatype>> known{&char_, &int_, random.one_in(2) ? &double_ : &char_};
    for (auto depth = random.between(1, 5); depth > 0; --depth) {
      NewType made = derive(random, known);
      if (!made.ok()) return false;
      const Datatype& type = *known.emplace_back(committed(std::move(made)));
      EXPECT_TRUE(type.size() >= 0 && type.true_extent() >= 0);
      EXPECT_EQ(must(type.bytes_of_elements(type.elements_in(type.size()))), type.size());
      copy_a_piece(random, type);
    }
    return true;
  });
}

}  // namespace
}  // namespace shoal
