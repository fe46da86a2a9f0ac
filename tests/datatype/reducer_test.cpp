// User operations, derived types in reductions, and MPI_Reduce_local.
#include "datatype/reducer.hpp"

#include <climits>
#include <cstring>

#include "datatype/fixture.hpp"

namespace shoal {
namespace {

using Inputs = std::vector<const std::byte*>;
using Reductions = DatatypeTest;

static_assert(std::is_trivially_copyable_v<Reducer>);

// Neither commutative nor associative, so any other order or grouping shows.
std::uint64_t mix(std::uint64_t left, std::uint64_t right) { return left * 31 + right * 7; }

// Reduces elements of `words` words, `step` bytes apart from `first` on, with `extent` between elements.
void check_user_fold(Builtins& types, Count words, Bytes first, Bytes step, Bytes extent, Count count) {
  const auto row = must(type_hvector(Form::plain, words, 1, step, types[Builtin::uint64_t]));
  const auto moved = must(type_hindexed_block(Form::plain, 1, 1, &first, *row));
  const auto type = committed(type_resized(Form::plain, *moved, first, extent));
  const Op op(
      [&](void* in, void* inout, Count length, Datatype& given) {
        ASSERT_EQ(&given, type.get());
        ASSERT_EQ((reinterpret_cast<Bytes>(in) | reinterpret_cast<Bytes>(inout)) % kCacheLine, 0);
        for (Count i = 0; i < length * words; ++i) {
          const Bytes at = first + i / words * extent + i % words * step;
          auto& left = *reinterpret_cast<std::uint64_t*>(reinterpret_cast<Bytes>(in) + at);
          auto& right = *reinterpret_cast<std::uint64_t*>(reinterpret_cast<Bytes>(inout) + at);
          right = mix(left, right);
          left = 0;
        }
      },
      false);
  ASSERT_FALSE(Reducer::check(op, *type));
  const Reducer reducer(op, *type);
  ASSERT_EQ(reducer.unit(), 8 * words);

  Random random(count);
  for (const int inputs : {1, 2, 3, 4})
    for (int target = 0; target <= inputs; ++target) {
      std::vector<std::vector<std::uint64_t>> arrays(inputs + 1, std::vector<std::uint64_t>(count * words));
      Inputs in;
      for (int i = 0; i < inputs; ++i) {
        for (std::uint64_t& word : arrays[i]) word = random.bits();
        in.push_back(bytes_of(arrays[i].data()));
      }
      auto expected = arrays;
      expected[target] = arrays[0];
      for (int i = 1; i < inputs; ++i)
        for (Count j = 0; j < count * words; ++j)
          expected[target][j] = mix(expected[target][j], arrays[i][j]);
      reducer.fold(bytes_of(arrays[target].data()), in, 8 * count * words);
      ASSERT_TRUE(arrays == expected) << inputs << " inputs, into number " << target;
    }
}

TEST_F(Reductions, AUserOperationFoldsFromTheLeftAndSparesItsInputs) {
  for (const Count count : {1, 1024, 1025, 5000}) check_user_fold(types, 1, 0, 8, 8, count);
}

TEST_F(Reductions, AUserOperationSeesGapsAndBounds) {
  check_user_fold(types, 3, -4000, 16, 56, 700);
  check_user_fold(types, 2, Bytes{1} << 44, 8, 24, 700);
}

TEST_F(Reductions, AUserOperationSeesNegativeAndInterleavedExtents) {
  check_user_fold(types, 2, 8, 8, -24, 700);
  check_user_fold(types, 4, 0, 800, 8, 100);
}

TEST_F(Reductions, AUserOperationSeesElementsLargerThanTheCache) {
  check_user_fold(types, 3000, 16, 16, 50000, 3);
}

TEST_F(Reductions, AUserOperationNeverGetsMoreThanIntMaxElements) {
  List calls;
  const Op op(
      [&](void* in, void* inout, Count count, Datatype&) {
        calls.insert(calls.end(), {reinterpret_cast<Bytes>(in), reinterpret_cast<Bytes>(inout), count});
      },
      true);
  const Bytes most = INT_MAX;
  ASSERT_FALSE(reduce_local(nullptr, reinterpret_cast<void*>(64), 2 * most + 5, int_, op));
  EXPECT_EQ(calls, (List{0, 64, most, 4 * most, 4 * most + 64, most, 8 * most, 8 * most + 64, 5}));
}

TEST_F(Reductions, AUserOperationRefusesAnElementThatSpansTheAddressSpace) {
  const Op op([](void*, void*, Count, Datatype&) {}, true);
  const auto type = committed(structure({1, 1}, {0, Bytes{1} << 46}, {&int_, &int_}));
  EXPECT_TRUE(fails(Reducer::check(op, *type), ErrorClass::no_mem, "spans 70368744177668 bytes"));
}

TEST_F(Reductions, BuiltinOperationsTakeDerivedTypesOfOneElement) {
  const Op sum(OpKind::sum);
  const auto alike = committed(structure({1, 1}, {0, 8}, {&int_, &types[Builtin::int32_t]}));
  const auto mixed = committed(structure({1, 1}, {0, 8}, {&int_, &double_}));
  const auto empty = committed(type_contiguous(Form::plain, 0, int_));
  EXPECT_FALSE(Reducer::check(sum, *alike));
  EXPECT_EQ(Reducer(sum, *alike).unit(), 4);
  EXPECT_TRUE(fails(Reducer::check(sum, *mixed), ErrorClass::op, "MPI_Type_create_struct, which holds"));
  EXPECT_FALSE(reduce_local(nullptr, nullptr, 3, *empty, sum));

  const int in[] = {1, 2, 3};
  int inout[] = {10, 20, 30};
  ASSERT_FALSE(reduce_local(in, inout, 1, *alike, sum));
  EXPECT_EQ((List{inout[0], inout[1], inout[2]}), (List{11, 20, 33}));
  ASSERT_FALSE(reduce_local(in, inout, 3, int_, sum));
  EXPECT_EQ((List{inout[0], inout[1], inout[2]}), (List{12, 22, 36}));
  EXPECT_TRUE(fails(reduce_local(in, inout, 3, int_, Op(OpKind::replace)), ErrorClass::op, "MPI_REPLACE"));
  EXPECT_TRUE(fails(reduce_local(in, inout, -3, int_, sum), ErrorClass::count, "count = -3"));
}

TEST_F(Reductions, ReduceLocalLeavesThePaddingOfPairsAlone) {
  struct Located {
    double value;
    int index;
    int padding;
  };
  std::vector<Located> in, inout;
  for (int i = 0; i < 2000; ++i) {
    in.push_back({double(i % 3), 5, -1});
    inout.push_back({1, 7, i});
  }
  ASSERT_FALSE(reduce_local(in.data(), inout.data(), 2000, types[Builtin::double_int], Op(OpKind::maxloc)));
  for (int i = 0; i < 2000; ++i)
    ASSERT_EQ((List{Count(inout[i].value), inout[i].index, inout[i].padding}),
              (List{std::max(i % 3, 1), i % 3 == 0 ? 7 : 5, i}));
}

}  // namespace
}  // namespace shoal
