#include "comm/harness.hpp"
#include "datatype/constructors.hpp"

namespace shoal::test {
namespace {

void* as_value(std::intptr_t number) { return reinterpret_cast<void*>(number); }

Error copy_plus_ten(Object& /*old*/, int /*keyval*/, void* value, AttributeValue& copy) {
  copy = as_value(reinterpret_cast<std::intptr_t>(value) + 10);
  return {};
}

DeleteFunction log_to(Ranks& log) {
  return [&log](Object&, int, void* value) {
    log.push_back(static_cast<int>(reinterpret_cast<std::intptr_t>(value)));
    return Error();
  };
}

TEST(Attributes, AreCopiedByDupAndDeletedNewestFirst) {
  Ranks deleted;
  run_job(1, 1, [&](Process& process) {
    Keyvals& keyvals = process.keyvals;
    const int copied = keyvals.create(Target::communicator, copy_plus_ten, log_to(deleted));
    const int kept = keyvals.create(Target::communicator, {}, log_to(deleted));
    const auto comm = value_of(comm_dup(process.world()));
    expect_ok(keyvals.set(*comm, copied, as_value(1)));
    expect_ok(keyvals.set(*comm, kept, as_value(2)));
    expect_ok(keyvals.set(*comm, copied, as_value(3)));

    const PendingDup dup = value_of(comm_idup(*comm));
    expect_ok(comm->free());
    wait_for(process, *dup.request);
    EXPECT_EQ(value_of(keyvals.get(*dup.comm, copied)), as_value(13));
    EXPECT_FALSE(value_of(keyvals.get(*dup.comm, kept)));
    EXPECT_FALSE(value_of(keyvals.get(*value_of(comm_split(*dup.comm, 0, 0)), copied)));
    expect_ok(dup.comm->free());
  });
  EXPECT_EQ(deleted, (Ranks{1, 3, 2, 13}));
}

TEST(Attributes, OfSelfGoFirstAtFinalizeAndMayStillCommunicate) {
  std::vector<Ranks> deleted(2);
  run_job(2, 1, [&](Process& process) {
    Keyvals& keyvals = process.keyvals;
    const DeleteFunction log = log_to(deleted[process.rank()]);
    const DeleteFunction communicate = [&process, log](Object& object, int keyval, void* value) {
      expect_communicator(process.world(), {0, 1});
      return log(object, keyval, value);
    };
    for (const int value : {1, 2, 3}) {
      const int keyval = keyvals.create(Target::communicator, {}, communicate);
      expect_ok(keyvals.set(value == 2 ? process.world() : process.self(), keyval, as_value(value)));
      expect_ok(keyvals.free(Target::communicator, keyval));
    }
  });
  EXPECT_EQ(deleted, std::vector<Ranks>(2, {3, 1, 2}));
}

TEST(Attributes, SurviveCallbacksThatChangeThem) {
  Ranks deleted;
  run_job(1, 1, [&](Process& process) {
    Keyvals& keyvals = process.keyvals;
    const auto comm = value_of(comm_dup(process.world()));
    const int older = keyvals.create(Target::communicator, {}, log_to(deleted));
    const int meddler = keyvals.create(Target::communicator, {}, [&](Object&, int own, void*) {
      EXPECT_EQ(value_of(keyvals.get(*comm, own)), as_value(2));
      expect_ok(keyvals.erase(*comm, older));
      expect_ok(keyvals.erase(*comm, own));
      return keyvals.free(Target::communicator, own);
    });
    expect_ok(keyvals.set(*comm, older, as_value(1)));
    expect_ok(keyvals.set(*comm, meddler, as_value(2)));
    expect_ok(comm->free());
    expect_error(keyvals.get(*comm, meddler), ErrorClass::keyval, "has been freed");
  });
  EXPECT_EQ(deleted, Ranks{1});
}

TEST(Attributes, AFailedCallbackFailsItsCall) {
  Ranks deleted;
  run_job(1, 1, [&](Process& process) {
    Keyvals& keyvals = process.keyvals;
    bool refuse = true;
    const auto answer = [&](auto&&...) { return refuse ? fail(ErrorClass::other, "refused") : Error(); };
    const auto comm = value_of(comm_dup(process.world()));
    const int stubborn = keyvals.create(Target::communicator, answer, answer);
    expect_ok(keyvals.set(*comm, keyvals.create(Target::communicator, copy_plus_ten, log_to(deleted)),
                          as_value(1)));
    expect_ok(keyvals.set(*comm, stubborn, as_value(2)));
    expect_error(comm_dup(*comm), ErrorClass::other, "refused");
    expect_error(keyvals.set(*comm, stubborn, as_value(3)), ErrorClass::other, "refused");
    expect_error(comm->free(), ErrorClass::other, "refused");
    EXPECT_EQ(value_of(keyvals.get(*comm, stubborn)), as_value(2));
    refuse = false;
    expect_ok(comm->free());
  });
  EXPECT_EQ(deleted, (Ranks{11, 1}));
}

TEST(Attributes, KeyvalsServeOneKindOfObject) {
  run_job(1, 1, [](Process& process) {
    Keyvals& keyvals = process.keyvals;
    Datatype& type = process.builtins[Builtin::int_];
    const int keyval = keyvals.create(Target::datatype, copy_plus_ten, {});
    expect_ok(keyvals.set(type, keyval, as_value(1)));
    const auto dup = value_of(type_dup(type));
    expect_ok(copy_attributes(type, *dup));
    EXPECT_EQ(value_of(keyvals.get(*dup, keyval)), as_value(11));
    expect_error(keyvals.get(process.world(), keyval), ErrorClass::keyval, "another kind");

    const int tag_ub = PredefinedAttributes::kTagUb;
    EXPECT_EQ(*static_cast<int*>(value_of(keyvals.get(process.world(), tag_ub)).value()), kMaxTag);
    expect_error(keyvals.set(process.world(), tag_ub, nullptr), ErrorClass::keyval, "predefined");
    expect_error(keyvals.get(type, tag_ub), ErrorClass::keyval, "keyval = 501");
  });
}

}  // namespace
}  // namespace shoal::test
