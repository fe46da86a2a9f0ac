// The objects that need no job: groups, info, error codes and error handlers.
#include "comm/error_codes.hpp"
#include "comm/harness.hpp"

namespace shoal::test {
namespace {

bool holds(const Ranks& ranks, int rank) { return std::count(ranks.begin(), ranks.end(), rank) > 0; }

Ranks random_subset(int of, std::mt19937& random) {
  Ranks ranks = shuffled_ranks(of, random);
  ranks.resize(random() % (of + 1));
  return ranks;
}

TEST(Group, SetOperationsKeepTheStandardsOrder) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const int job = trial % 2 ? 3 : 20;
    const Ranks a = random_subset(job, random);
    const Ranks b = random_subset(job, random);
    Ranks united = a;
    Ranks common;
    Ranks only_a;
    Ranks in_b;
    for (const int rank : b)
      if (!holds(a, rank)) united.push_back(rank);
    for (const int rank : a) {
      (holds(b, rank) ? common : only_a).push_back(rank);
      in_b.push_back(holds(b, rank) ? static_cast<int>(std::find(b.begin(), b.end(), rank) - b.begin())
                                    : kUndefined);
    }

    const Group first(a, 2);
    const Group second(b, 2);
    EXPECT_EQ(*first.unite(second)->members(), united);
    EXPECT_EQ(*first.intersect(second)->members(), common);
    EXPECT_EQ(*first.subtract(second)->members(), only_a);
    EXPECT_EQ(first.rank() == kUndefined ? -1 : a[first.rank()], holds(a, 2) ? 2 : -1);
    const bool similar = std::is_permutation(a.begin(), a.end(), b.begin(), b.end());
    EXPECT_EQ(first.compare(second), a == b    ? Comparison::ident
                                     : similar ? Comparison::similar
                                               : Comparison::unequal);

    Ranks asked = first_ranks(first.size());
    asked.push_back(kProcNull);
    in_b.push_back(kProcNull);
    Ranks translated(asked.size());
    expect_ok(first.translate_ranks(asked, second, translated.data()));
    EXPECT_EQ(translated, in_b);
  }
}

TEST(Group, SelectsByRanksAndByRanges) {
  const Group group({10, 11, 12, 13, 14, 15, 16, 17}, 13);
  EXPECT_EQ(*value_of(group.include(Ranks{7, 3, 0}))->members(), (Ranks{17, 13, 10}));
  EXPECT_EQ(value_of(group.include(Ranks{7, 3, 0}))->rank(), 1);
  EXPECT_EQ(*value_of(group.exclude(Ranks{7, 3, 0}))->members(), (Ranks{11, 12, 14, 15, 16}));
  const Group::Triplet ranges[] = {{7, 0, -3}, {0, 3, 2}, {5, 5, kMaxTag}};
  EXPECT_EQ(*value_of(group.include_ranges(ranges))->members(), (Ranks{17, 14, 11, 10, 12, 15}));
  EXPECT_EQ(*value_of(group.exclude_ranges(ranges))->members(), (Ranks{13, 16}));
}

TEST(Group, NamesABadRank) {
  const Group group(first_ranks(4), 0);
  expect_error(group.include(Ranks{0, 4}), ErrorClass::rank, "ranks[1] names rank 4");
  expect_error(group.exclude(Ranks{2, 1, 2}), ErrorClass::rank, "ranks[2] names rank 2 a second time");
  const Group::Triplet still[] = {{0, 3, 0}};
  const Group::Triplet backwards[] = {{0, 0, 1}, {3, 1, 1}};
  const Group::Triplet beyond[] = {{1, kMaxTag, 2}};
  expect_error(group.include_ranges(still), ErrorClass::arg, "stride of 0");
  expect_error(group.include_ranges(backwards), ErrorClass::arg, "ranges[1]");
  expect_error(group.exclude_ranges(beyond), ErrorClass::rank, "rank 5");
  int translated = 0;
  expect_error(group.translate_ranks(Ranks{-1}, group, &translated), ErrorClass::rank, "ranks1[0] = -1");
}

TEST(Info, KeepsKeysInTheOrderOfTheirFirstSetting) {
  Info info;
  info.set("b", "1");
  info.set("a", "2");
  info.set("b", "3");
  const Ref<Info> copy = info.dup();
  expect_ok(info.erase("b"));
  EXPECT_EQ(info.find("b"), nullptr);
  EXPECT_EQ(value_of(info.nth_key(0)), "a");
  EXPECT_EQ(value_of(copy->nth_key(0)), "b");
  EXPECT_EQ(*copy->find("b"), "3");
  expect_error(info.erase("b"), ErrorClass::info_nokey, "\"b\"");
  expect_error(info.nth_key(1), ErrorClass::arg, "n = 1");
}

TEST(Info, OfTheEnvironmentHasTheCommandLine) {
  const char* const arguments[] = {"solver", "-n", "{}"};
  const Ref<Info> given = Info::of_environment(arguments);
  EXPECT_EQ(*given->find("command"), "solver");
  EXPECT_EQ(*given->find("argv"), "-n {}");
  EXPECT_TRUE(Info::of_environment()->find("command")->ends_with("comm_test"));
}

TEST(ErrorCodes, AreRemovedInTheReverseOrderOfAdding) {
  ErrorCodes codes(92);
  const int added = codes.add_class();
  const int code = value_of(codes.add_code(added));
  EXPECT_GT(added, 92);
  EXPECT_EQ(codes.last_used(), code);
  EXPECT_EQ(codes.class_of(code), added);
  EXPECT_EQ(codes.string_of(code), "");
  expect_ok(codes.add_string(code, "diverged"));
  EXPECT_EQ(codes.string_of(code), "diverged");

  expect_error(codes.add_code(code), ErrorClass::arg, "not an error class");
  expect_error(codes.add_string(3, "mine"), ErrorClass::arg, "errorcode = 3");
  expect_error(codes.remove_class(added), ErrorClass::arg, "still has the error code");
  expect_error(codes.remove_code(code), ErrorClass::arg, "still has a string");
  expect_ok(codes.remove_string(code));
  expect_ok(codes.remove_code(code));
  expect_ok(codes.remove_class(added));
  EXPECT_FALSE(codes.class_of(added));
  EXPECT_EQ(codes.last_used(), 92);
}

TEST(ErrorCodes, ClassesHaveTheirStandardNames) {
  EXPECT_EQ(class_name(ErrorClass::truncate), "MPI_ERR_TRUNCATE");
  EXPECT_EQ(class_name(ErrorClass::keyval), "MPI_ERR_KEYVAL");
  EXPECT_EQ(class_name(ErrorClass::errhandler), "MPI_ERR_ERRHANDLER");
  EXPECT_EQ(class_name(static_cast<ErrorClass>(500)), "MPI_ERR_UNKNOWN");
}

TEST(ErrorHandler, CallsTheProgramsFunction) {
  int seen = 0;
  const auto handler = make_ref<ErrorHandler>(Target::window, [&](Object*, int code) { seen = code; });
  handler->invoke(nullptr, nullptr, {"MPI_Put", "", 77, 2});
  EXPECT_EQ(seen, 77);
  expect_error(handler->check_suits(Target::communicator), ErrorClass::errhandler, "another kind");
}

void fail_in_a_job_of_one() {
  const auto process = value_of(Process::start(job::Model::world, ThreadLevel::multiple, {}));
  process->world().error_handler().invoke(process.get(), nullptr,
                                          {"MPI_Send", "tag = -7 is negative", 99, 4});
}

TEST(ErrorHandlerDeathTest, FatalEndsTheJobWithTheClassAsStatus) {
  EXPECT_EXIT(fail_in_a_job_of_one(), testing::ExitedWithCode(4),
              "shoal: rank 0 called MPI_Send: tag = -7 is negative");
}

}  // namespace
}  // namespace shoal::test
