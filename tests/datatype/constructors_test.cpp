// Particular datatypes: the predefined ones, the shapes that commit finds, huge types and bad arguments.
#include <sys/mman.h>

#include <complex>
#include <cstring>

#include "datatype/buffer.hpp"
#include "datatype/fixture.hpp"

namespace shoal {
namespace {

using Predefined = DatatypeTest;
using Bounds = DatatypeTest;
using Commit = DatatypeTest;
using HugeTypes = DatatypeTest;
using BadArguments = DatatypeTest;
using Kind = LayoutNode::Kind;

constexpr Form kPlain = Form::plain;
constexpr Form kLarge = Form::large;
constexpr ArrayConstants kAbi;
constexpr Count k2to31 = Count{1} << 31;
constexpr Count k2to33 = Count{1} << 33;
constexpr Count k2to62 = Count{1} << 62;

TEST_F(Predefined, AllAreNamedAndCommitted) {
  for (int i = 0; i < kBuiltinCount; ++i) {
    const Datatype& type = types[static_cast<Builtin>(i)];
    EXPECT_TRUE(type.committed() && type.predefined() && type.name().starts_with("MPI")) << i;
    EXPECT_EQ(type.builtin(), static_cast<Builtin>(i));
    EXPECT_EQ(must(type.envelope(kPlain)).combiner, Combiner::named);
    const bool one_element = type.element() != Element::mixed && type.element() != Element::none;
    EXPECT_TRUE(!one_element || type.size() == element_size(type.element())) << type.name();
  }
  EXPECT_EQ(types[Builtin::two_int].name(), "MPI_2INT");
}

template <class Value>
void expect_c_struct(const Datatype& type) {
  struct Pair {
    Value value;
    int index;
  };
  EXPECT_EQ((List{type.size(), type.extent(), type.true_extent(), type.elements_in(type.size())}),
            (List{sizeof(Value) + sizeof(int), sizeof(Pair), offsetof(Pair, index) + sizeof(int), 2}))
      << type.name();
}

TEST_F(Predefined, PairsAreLaidOutLikeCStructs) {
  expect_c_struct<short>(types[Builtin::short_int]);
  expect_c_struct<int>(types[Builtin::two_int]);
  expect_c_struct<long>(types[Builtin::long_int]);
  expect_c_struct<float>(types[Builtin::float_int]);
  expect_c_struct<double>(types[Builtin::double_int]);
  expect_c_struct<long double>(types[Builtin::long_double_int]);
  EXPECT_EQ(types.get_value_index(double_, int_), &types[Builtin::double_int]);
  EXPECT_EQ(types.get_value_index(int_, double_), nullptr);
}

TEST_F(Predefined, FortranKindsAreTheSmallestThatSuffice) {
  EXPECT_EQ(must(types.f90_real(6, kUndefined))->element(), Element::float32);
  EXPECT_EQ(must(types.f90_real(6, 38))->element(), Element::float64);
  EXPECT_EQ(must(types.f90_real(16, 1))->element(), Element::long_double);
  EXPECT_EQ(must(types.f90_complex(33, 1))->element(), Element::complex_float128);
  EXPECT_EQ(must(types.f90_integer(9))->size(), 4);
  EXPECT_EQ(must(types.f90_integer(10))->size(), 8);
  EXPECT_TRUE(fails(types.f90_real(34, 1), ErrorClass::arg, "p = 34"));
  EXPECT_TRUE(fails(types.f90_real(kUndefined, kUndefined), ErrorClass::arg, "MPI_UNDEFINED"));
  EXPECT_TRUE(fails(types.f90_integer(39), ErrorClass::arg, "r = 39"));

  const Datatype* type = must(types.f90_complex(7, kUndefined));
  EXPECT_EQ(type, must(types.f90_complex(7, kUndefined)));
  EXPECT_NE(type, must(types.f90_real(7, kUndefined)));
  EXPECT_TRUE(type->predefined() && type->committed());
  EXPECT_EQ(must(type->contents(kPlain, {.integers = 2})).integers, (std::vector{7, kUndefined}));
}

TEST_F(Predefined, MatchSizeFindsTheSizedType) {
  EXPECT_EQ(must(types.match_size(TypeClass::integer, 2)), &types[Builtin::integer2]);
  EXPECT_EQ(must(types.match_size(TypeClass::real, 8)), &types[Builtin::real8]);
  EXPECT_EQ(must(types.match_size(TypeClass::complex, 32)), &types[Builtin::complex32]);
  EXPECT_TRUE(fails(types.match_size(TypeClass::real, 5), ErrorClass::arg, "size = 5"));
  EXPECT_TRUE(fails(types.match_size(TypeClass{7}, 4), ErrorClass::arg, "typeclass = 7"));
}

TEST_F(Bounds, AStructIsPaddedLikeTheCompilers) {
  struct Record {
    std::complex<float> value;
    char flag;
  };
  EXPECT_EQ(must(structure({1, 1}, {0, 8}, {&types[Builtin::c_complex], &char_}))->extent(),
            Bytes{sizeof(Record)});
}

TEST_F(Bounds, MarkersStickThroughEnclosingTypes) {
  const auto marked =
      must(structure({1, 1, 1}, {-3, 0, 6}, {&types[Builtin::lb], &int_, &types[Builtin::ub]}));
  const auto outer = must(structure({1, 2, 1}, {-100, 0, 100}, {&char_, marked.get(), &double_}));
  EXPECT_EQ((List{outer->lb(), outer->extent(), outer->true_lb(), outer->true_extent()}),
            (List{-3, 18, -100, 208}));
}

TEST_F(Commit, ADuplicateIsCommittedOnlyIfItsOriginalWas) {
  const auto original = must(type_vector(kPlain, 2, 1, 2, int_));
  EXPECT_FALSE(must(type_dup(*original))->committed());
  original->commit();
  EXPECT_TRUE(must(type_dup(*original))->committed());
  EXPECT_FALSE(must(type_dup(int_))->predefined());
}

TEST_F(Commit, FindsTheSameStridesHoweverAFaceIsWritten) {
  const int sizes[] = {16, 16, 16}, subsizes[] = {14, 14, 1}, starts[] = {1, 1, 5};
  std::vector<int> cells;
  for (int i = 1; i < 15; ++i)
    for (int j = 1; j < 15; ++j) cells.push_back(i * 256 + j * 16 + 5);
  const auto row = must(type_vector(kPlain, 14, 1, 16, double_));
  for (const auto& type :
       {committed(type_subarray(kPlain, 3, sizes, subsizes, starts, kAbi.order_c, double_)),
        committed(type_indexed_block(kPlain, 196, 1, cells.data(), double_)),
        committed(type_hvector(kPlain, 14, 1, 2048, *row))}) {
    const Layout& layout = type->layout();
    ASSERT_TRUE(layout.one.kind == Kind::strided && layout.tables.empty() && layout.one.child != kRun)
        << type->describe();
    const LayoutNode& inner = layout.nodes[layout.one.child];
    EXPECT_EQ((List{layout.one.count, layout.one.stride, inner.count, inner.stride, inner.unit, inner.child}),
              (List{14, 2048, 14, 128, 8, kRun}));
  }
}

TEST_F(Commit, MergesDimensionsThatContinueEachOther) {
  const int sizes[] = {256, 256, 256}, subsizes[] = {256, 256, 1}, starts[] = {0, 0, 0};
  const auto face = committed(type_subarray(kPlain, 3, sizes, subsizes, starts, kAbi.order_c, double_));
  const LayoutNode& node = face->layout().one;
  EXPECT_EQ((List{node.count, node.stride, node.unit, node.child}), (List{65536, 2048, 8, kRun}));
}

TEST_F(Commit, AbsoluteAddressesWorkFromBottom) {
  int small = 7;
  const List large = {-25};
  const auto type =
      committed(structure({1, 1}, {reinterpret_cast<Bytes>(&small), reinterpret_cast<Bytes>(large.data())},
                          {&int_, &types[Builtin::int64_t]}));
  std::byte packed[12];
  Buffer::of(nullptr, 1, type.get()).pack(0, packed, 12);
  EXPECT_EQ(std::memcmp(packed, &small, 4), 0);
  EXPECT_EQ(std::memcmp(packed + 4, large.data(), 8), 0);
}

// Unpacks 16 bytes at `offset` and checks where they land. Only those pages exist: the base address is chosen
// to put the first byte, at `first` in the type, in a small array.
void expect_reaches(const Datatype& type, Bytes offset, Bytes first, Bytes second) {
  const std::int64_t values[2] = {0x0102030405060708, 0x1112131415161718};
  std::int64_t memory[8] = {}, expected[8] = {}, packed[2] = {};
  expected[1] = values[0];
  expected[1 + (second - first) / 8] = values[1];
  auto* base = reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(&memory[1]) - first);
  type.unpack(base, offset, reinterpret_cast<const std::byte*>(values), 16);
  EXPECT_EQ(std::memcmp(memory, expected, sizeof memory), 0);
  type.pack(base, offset, bytes_of(packed), 16);
  EXPECT_EQ(std::memcmp(packed, values, 16), 0);
}

TEST_F(HugeTypes, AVectorOfBillionsOfBlocksIsOneNode) {
  const auto type = committed(type_vector(kLarge, k2to33, 1, 3, double_));
  EXPECT_EQ(type->size(), 8 * k2to33);
  EXPECT_EQ(type->extent(), 24 * k2to33 - 16);
  EXPECT_EQ(type->layout().nodes.size(), 1U);
  EXPECT_EQ(type->elements_in(8 * (k2to33 + 5)), k2to33 + 5);
  for (const Count block : {k2to31 / 8 - 1, k2to31 - 1, 2 * k2to31 - 1, k2to33 - 2})
    expect_reaches(*type, 8 * block, 24 * block, 24 * block + 24);
  expect_reaches(*type, 5 * type->size(), 5 * type->extent(), 5 * type->extent() + 24);
}

TEST_F(HugeTypes, ArraysSeekPastFourBillionElements) {
  const List sizes = {k2to33, 5}, subsizes = {k2to33 - 1, 3}, starts = {1, 1};
  const auto sub = committed(
      type_subarray(kLarge, 2, sizes.data(), subsizes.data(), starts.data(), kAbi.order_c, double_));
  const Count row = 2 * k2to31 + 7;
  expect_reaches(*sub, 24 * row + 16, 40 * (row + 1) + 24, 40 * (row + 2) + 8);

  const List gsizes = {k2to33 + 1}, distribs = {kAbi.distribute_cyclic}, dargs = {2}, psizes = {2};
  const auto dealt = committed(type_darray(kLarge, 2, 0, 1, gsizes.data(), distribs.data(), dargs.data(),
                                           psizes.data(), kAbi.order_c, double_));
  EXPECT_EQ(dealt->size(), 8 * (k2to33 / 2 + 1));
  expect_reaches(*dealt, dealt->size() - 16, 8 * (k2to33 - 3), 8 * k2to33);
}

TEST_F(HugeTypes, BlocksGigabytesApartLandOnDistinctPages) {
  const Bytes span = k2to33 + 4096;
  void* memory =
      mmap(nullptr, span, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  auto* base = static_cast<char*>(memory);
  const List lengths = {1, 2, 1, 3}, displacements = {k2to33, 0, k2to31, 2 * k2to31};
  committed(type_hindexed(kLarge, 4, lengths.data(), displacements.data(), char_))
      ->unpack(bytes_of(base), 0, reinterpret_cast<const std::byte*>("abcdefg"), 7);
  EXPECT_EQ(text("{} {} {} {}", base + k2to33, base, base + k2to31, base + 2 * k2to31), "a bc d efg");
  munmap(memory, span);
}

TEST_F(HugeTypes, ATypeUsedTwiceAtEveryLevelIsReducedOnce) {
  Ref<Datatype> type = must(type_vector(kPlain, 9, 1, 2, double_));
  for (int level = 0; level < 45; ++level)
    type = must(structure({1, 1, 1}, {0, type->extent() + 8, 2 * type->extent() + 16},
                          {type.get(), type.get(), &double_}));
  type->commit();
  EXPECT_LT(type->layout().nodes.size(), 100U);
  expect_reaches(*type, type->size() - 16, type->extent() - 24, type->extent() - 8);
}

TEST_F(HugeTypes, OverflowIsRefused) {
  const ErrorClass kind = ErrorClass::value_too_large;
  const List one = {1}, far = {k2to62}, sizes = {k2to33, k2to33}, ones = {1, 1};
  EXPECT_TRUE(fails(type_contiguous(kLarge, k2to62, int_), kind, "64 bits"));
  EXPECT_TRUE(fails(type_hvector(kLarge, k2to33, k2to33, 0, int_), kind, "size"));
  EXPECT_TRUE(fails(type_hvector(kLarge, 3, 1, k2to62, int_), kind, "extent"));
  EXPECT_TRUE(fails(type_vector(kLarge, 2, 1, k2to62, int_), kind, "stride = 4611686018427387904"));
  EXPECT_TRUE(
      fails(type_indexed(kLarge, 1, one.data(), far.data(), int_), kind, "array_of_displacements[0]"));
  EXPECT_TRUE(fails(structure({1, 1}, {-k2to62, k2to62}, {&int_, &int_}), kind, "extent"));
  EXPECT_TRUE(fails(type_resized(kLarge, int_, k2to62, k2to62), kind, "upper bound"));
  EXPECT_TRUE(fails(type_subarray(kLarge, 2, sizes.data(), ones.data(), ones.data(), kAbi.order_c, int_),
                    kind, "64 bits"));
  EXPECT_TRUE(fails(int_.bytes_of_elements(k2to62), ErrorClass::count, "64 bits"));
}

TEST_F(HugeTypes, NestingWorksUpToTheLimitAndIsThenRefused) {
  Ref<Datatype> type = &double_;
  for (int level = 1; level <= kMaxTypeDepth; ++level)
    type = must(structure({1, 1}, {0, 16}, {&double_, type.get()}));
  type->commit();
  expect_reaches(*type, type->size() - 16, type->extent() - 24, type->extent() - 8);
  EXPECT_TRUE(fails(type_dup(*type), ErrorClass::type, "the limit is 1024"));
  EXPECT_TRUE(fails(type_indexed(kPlain, 0, {}, {}, *type), ErrorClass::type, "the limit is 1024"));
}

TEST_F(BadArguments, OfBlockConstructorsAreNamed) {
  const int good[] = {1, 2}, bad[] = {1, -7};
  EXPECT_TRUE(fails(type_contiguous(kPlain, -1, int_), ErrorClass::count, "count = -1"));
  EXPECT_TRUE(fails(type_vector(kPlain, 1, -2, 1, int_), ErrorClass::arg, "blocklength = -2"));
  EXPECT_TRUE(
      fails(type_indexed(kPlain, 2, bad, good, int_), ErrorClass::arg, "array_of_blocklengths[1] = -7"));
  EXPECT_TRUE(
      fails(type_indexed(kPlain, 2, {}, good, int_), ErrorClass::arg, "array_of_blocklengths is a null"));
  EXPECT_TRUE(
      fails(type_indexed_block(kPlain, 2, 1, {}, int_), ErrorClass::arg, "array_of_displacements is a null"));
  EXPECT_TRUE(fails(structure({1, 1}, {0, 4}, {&int_, nullptr}), ErrorClass::type, "array_of_types[1]"));
}

TEST_F(BadArguments, OfArrayConstructorsAreNamed) {
  const auto subarray = [&](int size, int subsize, int start, int order = kAbi.order_c) {
    return type_subarray(kPlain, 1, &size, &subsize, &start, order, int_);
  };
  EXPECT_TRUE(fails(subarray(0, 0, 0), ErrorClass::arg, "array_of_sizes[0] = 0"));
  EXPECT_TRUE(fails(subarray(4, 5, 0), ErrorClass::arg, "array_of_subsizes[0] = 5"));
  EXPECT_TRUE(fails(subarray(4, 2, 3), ErrorClass::arg, "array_of_starts[0] = 3"));
  EXPECT_TRUE(fails(subarray(4, 2, 2, 99), ErrorClass::arg, "order = 99"));

  const auto darray = [&](int rank, int distrib, int darg, int psize) {
    const int gsize = 10;
    return type_darray(kPlain, 4, rank, 1, &gsize, &distrib, &darg, &psize, kAbi.order_c, int_);
  };
  EXPECT_TRUE(fails(darray(4, kAbi.distribute_block, 3, 4), ErrorClass::rank, "rank = 4"));
  EXPECT_TRUE(fails(darray(0, 99, 3, 4), ErrorClass::arg, "array_of_distribs[0] = 99"));
  EXPECT_TRUE(fails(darray(0, kAbi.distribute_block, 2, 4), ErrorClass::arg, "array_of_dargs[0] = 2"));
  EXPECT_TRUE(fails(darray(0, kAbi.distribute_cyclic, 0, 4), ErrorClass::arg, "array_of_dargs[0] = 0"));
  EXPECT_TRUE(fails(darray(0, kAbi.distribute_cyclic, 1, 2), ErrorClass::arg, "array_of_psizes[0] = 2"));
}

TEST_F(BadArguments, OfDecodingAreNamed) {
  const auto large = must(type_contiguous(kLarge, 2, int_));
  EXPECT_TRUE(fails(int_.contents(kPlain, {}), ErrorClass::type, "MPI_INT"));
  EXPECT_TRUE(fails(large->envelope(kPlain), ErrorClass::type, "MPI_Type_contiguous_c"));
  EXPECT_TRUE(fails(large->contents(kLarge, {.datatypes = 1}), ErrorClass::arg, "max_large_counts = 0"));
}

TEST_F(BadArguments, DependOnTheCallersConstants) {
  const ArrayConstants other = {
      .order_c = 0, .order_fortran = 1, .distribute_cyclic = 1, .distribute_dflt_darg = -1};
  const int gsize = 100, distrib = 1, darg = 19, psize = 4;
  EXPECT_EQ(must(type_darray(kPlain, 4, 3, 1, &gsize, &distrib, &darg, &psize, 0, char_, other))->size(), 19);
  EXPECT_FALSE(type_darray(kPlain, 4, 3, 1, &gsize, &distrib, &darg, &psize, 0, char_).ok());
}

}  // namespace
}  // namespace shoal
