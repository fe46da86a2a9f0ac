// Random nested datatypes against the written-out type map.
#include <algorithm>
#include <functional>

#include "datatype/buffer.hpp"
#include "datatype/packing.hpp"
#include "datatype/type_map.hpp"

namespace shoal {
namespace {

// Memory that holds `count` elements, with a margin in which stray writes show.
struct Array {
  Array(const TypeMap& map, Count count) : displacements(map.byte_displacements(count)) {
    Bytes high = 0;
    for (const Bytes displacement : displacements) {
      low = std::min(low, displacement);
      high = std::max(high, displacement);
    }
    low -= 64;
    memory.assign(high + 64 - low, std::byte{0xee});
  }

  void randomise(Random& random) {
    for (const Bytes displacement : displacements)
      base()[displacement] = static_cast<std::byte>(random.bits());
  }
  std::byte* base() { return memory.data() - low; }
  Data packed() {
    Data all;
    for (const Bytes displacement : displacements) all.push_back(base()[displacement]);
    return all;
  }

  List displacements;
  Bytes low = 0;
  Data memory;
};

class RandomTypes : public DatatypeTest {
 protected:
  void for_samples(int samples, const std::function<void(Sample&, Random&)>& check) {
    for (int seed = 0; seed < samples && !HasFailure(); ++seed) {
      Random random(seed);
      Sample sample = random_sample(random, types, 1 + seed % 4);
      SCOPED_TRACE(text("seed {}: {}", seed, sample.recipe));
      sample.type->commit();
      check(sample, random);
    }
  }

  static Count some_elements(const Sample& sample, Random& random) {
    return random.between(1, sample.map.size() < 300 && std::abs(sample.map.extent()) < 1000 ? 80 : 3);
  }
};

TEST_F(RandomTypes, HaveTheBoundsOfTheirTypeMap) {
  for_samples(10000, [](Sample& sample, Random&) {
    const Datatype& type = *sample.type;
    const TypeMap& map = sample.map;
    EXPECT_EQ((List{type.size(), type.lb(), type.extent(), type.true_lb(), type.true_extent()}),
              (List{map.size(), map.lb(), map.extent(), map.true_lb(), map.true_ub() - map.true_lb()}));
  });
}

TEST_F(RandomTypes, AreContiguousExactlyWhenTheirBytesAreConsecutive) {
  for_samples(4000, [](Sample& sample, Random&) {
    for (const Count count : {1, 2}) {
      const List at = sample.map.byte_displacements(count);
      const bool gap =
          std::adjacent_find(at.begin(), at.end(), [](Bytes a, Bytes b) { return b != a + 1; }) != at.end();
      EXPECT_EQ(sample.type->contiguous(count), !gap) << count;
    }
  });
}

TEST_F(RandomTypes, PackAnyRangeAndWriteNothingElse) {
  int with_kind[5] = {};
  for_samples(5000, [&](Sample& sample, Random& random) {
    ++with_kind[static_cast<int>(sample.type->layout().one.kind)];
    Array array(sample.map, some_elements(sample, random));
    array.randomise(random);
    const Data all = array.packed();
    for (int trial = 0; trial < 6; ++trial) {
      const Bytes offset = trial == 0 ? 0 : random.between(0, std::ssize(all));
      const Bytes rest = std::ssize(all) - offset;
      const Bytes length =
          trial == 0 ? rest : random.between(0, trial < 3 ? rest : std::min<Bytes>(rest, 40));
      Data actual(length + 32, std::byte{0xee});
      Data expected = actual;
      std::copy_n(all.begin() + offset, length, expected.begin() + 16);
      sample.type->pack(array.base(), offset, actual.data() + 16, length);
      ASSERT_TRUE(actual == expected) << length << " bytes from " << offset;
    }
  });
  for (const int samples : with_kind) EXPECT_GT(samples, 50) << "a kind of layout is hardly tested";
}

TEST_F(RandomTypes, UnpackPiecesInAnyOrderAndLeaveGapsAlone) {
  for_samples(5000, [](Sample& sample, Random& random) {
    Array expected(sample.map, some_elements(sample, random));
    Array actual = expected;
    Array source = expected;
    source.randomise(random);
    const Data all = source.packed();
    const Bytes cut = random.between(0, std::ssize(all));
    const Bytes second_cut = random.between(cut, std::ssize(all));
    for (const auto& [from, to] : {std::pair{cut, second_cut}, {second_cut, std::ssize(all)}, {0, cut}}) {
      for (Bytes i = from; i < to; ++i) expected.base()[expected.displacements[i]] = all[i];
      sample.type->unpack(actual.base(), from, all.data() + from, to - from);
      ASSERT_TRUE(actual.memory == expected.memory) << "bytes " << from << " to " << to;
    }
  });
}

TEST_F(RandomTypes, CopyToAndFromOtherLayouts) {
  const Ref<Datatype> spaced = committed(type_resized(Form::plain, char_, 0, 2));
  for_samples(500, [&](Sample& sample, Random& random) {
    const Count count = some_elements(sample, random);
    Array source(sample.map, count);
    Array target = source;
    source.randomise(random);
    const Buffer from = Buffer::of(source.base(), count, sample.type.get());
    Data wide(2 * from.bytes), dense(from.bytes);
    const Buffer middle = Buffer::of(wide.data(), from.bytes, spaced.get());
    copy(middle, from, from.bytes);
    copy(Buffer::raw(dense.data(), from.bytes), middle, from.bytes);
    EXPECT_TRUE(dense == source.packed());
    copy(Buffer::of(target.base(), count, sample.type.get()), Buffer::raw(dense.data(), from.bytes),
         from.bytes);
    EXPECT_TRUE(target.memory == source.memory);
  });
}

TEST_F(RandomTypes, CountBasicElementsInAnyPrefix) {
  for_samples(2000, [](Sample& sample, Random&) {
    const Datatype& type = *sample.type;
    const Count each = std::ssize(sample.map.entries);
    Bytes bytes = 0;
    for (Count elements = 0; elements < 2 * each; ++elements) {
      ASSERT_EQ(type.elements_in(bytes), elements);
      ASSERT_EQ(must(type.bytes_of_elements(elements)), bytes);
      ASSERT_EQ(type.count_in(bytes), elements % each == 0 ? elements / each : kUndefined);
      const Bytes size = sample.map.entries[elements % each].size;
      ASSERT_EQ(type.elements_in(bytes + 1), size == 1 ? elements + 1 : kUndefined);
      bytes += size;
    }
  });
}

TEST_F(RandomTypes, ReportTheArgumentsTheyWereMadeWith) {
  for_samples(3000, [](Sample& sample, Random&) {
    const TypeEnvelope envelope = must(sample.type->envelope(Form::large));
    ASSERT_EQ(envelope.combiner, sample.combiner);
    EXPECT_EQ(sample.type->envelope(Form::plain).ok(), sample.form == Form::plain);
    if (sample.combiner == Combiner::named) return;
    const TypeContents& expected = sample.contents;
    const TypeContents actual = must(sample.type->contents(sample.form, envelope));
    EXPECT_EQ((List{envelope.integers, envelope.addresses, envelope.large_counts, envelope.datatypes}),
              (List{std::ssize(expected.integers), std::ssize(expected.addresses),
                    std::ssize(expected.large_counts), std::ssize(expected.datatypes)}));
    EXPECT_EQ(actual.integers, expected.integers);
    EXPECT_EQ(actual.addresses, expected.addresses);
    EXPECT_EQ(actual.large_counts, expected.large_counts);
    ASSERT_EQ(actual.datatypes.size(), expected.datatypes.size());
    for (std::size_t i = 0; i < actual.datatypes.size(); ++i) {
      EXPECT_EQ(&actual.datatypes[i]->definition(), &expected.datatypes[i]->definition());
      EXPECT_EQ(actual.datatypes[i].get() == expected.datatypes[i].get(),
                expected.datatypes[i]->predefined());
    }
  });
}

TEST_F(RandomTypes, GoToExternal32AndBack) {
  for_samples(1500, [](Sample& sample, Random& random) {
    Array source(sample.map, 2);
    Array target = source;
    source.randomise(random);
    Data expected = source.packed();
    for (auto at = expected.begin(); at != expected.end();)
      for (const TypeMap::Entry& entry : sample.map.entries) {
        std::reverse(at, at + entry.size);
        at += entry.size;
      }
    Data actual(must(pack_external_size("external32", 2, *sample.type)));
    Bytes written = 0, read = 0;
    ASSERT_FALSE(pack_external("external32", source.base(), 2, *sample.type, actual.data(),
                               std::ssize(actual), written));
    EXPECT_TRUE(actual == expected);
    ASSERT_FALSE(unpack_external("external32", actual.data(), written, read, target.base(), 2, *sample.type));
    EXPECT_EQ(read, std::ssize(expected));
    EXPECT_TRUE(target.memory == source.memory);
  });
}

TEST_F(RandomTypes, MoveRunsOfEveryLength) {
  Random random(1);
  for (Count length = 1; length <= 260; ++length) {
    const Ref<Datatype> type = committed(type_resized(
        Form::plain, *must(type_vector(Form::plain, 2, length, length + 3, char_)), 0, 2 * length + 9));
    TypeMap map{.entries = {{0, length}, {length + 3, length}}};
    map.resize(0, 2 * length + 9);
    Array source(map, 37);
    Array target = source;
    source.randomise(random);
    Data packed(37 * 2 * length);
    type->pack(source.base(), 0, packed.data(), std::ssize(packed));
    type->unpack(target.base(), 0, packed.data(), std::ssize(packed));
    ASSERT_TRUE(packed == source.packed() && target.memory == source.memory) << length;
  }
}

}  // namespace
}  // namespace shoal
