// The C functions that shoal/_native.py calls. Each returns a number that is not negative, or -1 with a text
// for shoal_error(). None knows of Python, so one library serves every version of it.
#include <algorithm>
#include <cstring>

#include "backend.hpp"
#include "calls.hpp"
#include "coll/roles.hpp"
#include "comm/streams.hpp"

namespace shoal::python {
namespace {

using Word = std::int64_t;

// With a count of kVaried, `address` is that of a count for each rank, followed by an address for each. Those
// of a reduction are not read.
struct Data {
  static constexpr Word kVaried = -1;

  const void* address;
  Word count;
};

// One call. A single argument costs ctypes a fraction of what many do.
struct Arguments {
  Backend* backend;
  Id group;
  Lane* lane;
  Lane* aside;
  Word at_once;
  diagnosis::Address place;
  Word function;
  Data send;
  Data receive;
  Word rank;  // the root, the peer, or -1 for any source
  Word type;
  Word op_or_tag;
  int* source;
};

// Stands for PyTorch's store, once Python has agreed on a prefix that is fresh.
class Callbacks final : public job::Store {
 public:
  using Put = int (*)(const char* key, const char* value);
  using Get = const char* (*)(const char* key);
  Callbacks(Put put, Get get) : put_(put), get_(get) {}

  Error put(const std::string& key, const std::string& value) override {
    return put_(key.c_str(), value.c_str()) ? Error() : fail(ErrorClass::other, "the store has failed");
  }
  Result<std::string> get(const std::string& key) override {
    if (const char* value = get_(key.c_str())) return std::string(value);
    return fail(ErrorClass::other, "the store has failed");
  }

 private:
  Put put_;
  Get get_;
};

constexpr Word function_named(std::string_view name) {
  const auto& all = bindings::kFunctions;
  return std::find_if(all.begin(), all.end(), [&](const auto& row) { return row.name == name; }) -
         all.begin();
}

coll::Kind kind_of(Word function) {
  static const auto kKinds = [] {
    std::array<coll::Kind, bindings::kFunctions.size()> kinds{};
    for (int kind = 0; kind < static_cast<int>(coll::Kind::charter); ++kind)
      kinds.at(function_named(name(static_cast<coll::Kind>(kind)))) = static_cast<coll::Kind>(kind);
    return kinds;
  }();
  return kKinds.at(function);
}

diagnosis::Record record_of(Word function, diagnosis::Address place) {
  return {.site = place, .head = {static_cast<std::uint16_t>(function)}};
}

coll::Side side_of(const Data& data, Datatype& type, int ranks) {
  if (data.count != Data::kVaried) return {data.address, data.count, &type};
  const auto* table = static_cast<const Count*>(data.address);
  return {.type = &type, .counts = table, .displacements = table + ranks};
}

Result<Ref<Request>> collective(Communicator& comm, const Arguments& given) {
  using enum coll::Kind;
  Datatype& type = comm.process.builtins[static_cast<Builtin>(given.type)];
  coll::Call call{kind_of(given.function), side_of(given.send, type, comm.size()),
                  side_of(given.receive, type, comm.size()), static_cast<int>(given.rank)};
  if (coll::is_reduction(call.kind)) call.op = &comm.process.op(static_cast<OpKind>(given.op_or_tag));
  if (call.kind == reduce_scatter) {
    call.receive.base = reinterpret_cast<const void*>(call.receive.displacements[comm.rank()]);
    call.receive.displacements = {};
  }
  if (call.kind == allreduce || call.kind == reduce)
    call.send.in_place =
        call.send.base == call.receive.base && (call.kind == allreduce || call.root == comm.rank());
  if (call.kind == allgather || call.kind == allgatherv)
    call.send.in_place = call.send.base == call.receive.block(comm.rank()).data;
  return defer_collective(comm, call);
}

Result<Ref<Request>> message(Communicator& comm, const Arguments& given, Order& order, bool receives) {
  const Data& data = receives ? given.receive : given.send;
  const bool any = receives && given.rank == -1;
  if (!any && (given.rank < 0 || given.rank >= comm.size()))
    return fail(ErrorClass::rank, "rank {} is out of range: the group has {} ranks", given.rank, comm.size());
  if (given.op_or_tag < 0 || given.op_or_tag > kMaxTag)
    return fail(ErrorClass::tag, "tag = {} is not between 0 and {}", given.op_or_tag, kMaxTag);
  if (!data.address && data.count > 0) return fail(ErrorClass::buffer, "the tensor has no memory");
  const Half half{Buffer::raw(data.address, data.count), any ? kAnySource : static_cast<int>(given.rank),
                  static_cast<int>(given.op_or_tag)};
  order.call.halves[receives] = {data.address, 0, data.count, half.rank, half.tag};
  return detail::prepare(comm, half, receives ? p2p::Mode::receive : p2p::Mode::standard);
}

Result<Word> issue(const Arguments& given) {
  constexpr Word kBarrier = function_named("MPI_Barrier");
  constexpr Word kSend = function_named("MPI_Send");
  constexpr Word kReceive = function_named("MPI_Recv");
  SHOAL_LET(comm, given.backend->communicator(given.group));
  Order order{given.group,
              given.lane,
              given.aside,
              given.at_once != 0,
              given.source,
              record_of(given.function, given.place),
              given.function == kBarrier};
  SHOAL_LET(request, given.function == kSend || given.function == kReceive
                         ? message(*comm, given, order, given.function == kReceive)
                         : collective(*comm, given));
  return given.backend->issue(std::move(request), order);
}

Result<Word> number_of(std::string_view name) {
  if (const Word function = function_named(name); function < std::ssize(bindings::kFunctions))
    return function;
  for (int op = 0; op < kOpKindCount; ++op)
    if (op_name(static_cast<OpKind>(op)) == name) return op;
  static const Builtins kTypes;
  for (int type = 0; type < kBuiltinCount; ++type)
    if (kTypes[static_cast<Builtin>(type)].name() == name) return type;
  return fail(ErrorClass::arg, "{} is no function, operation or datatype", name);
}

thread_local std::string last_error;

Word answer(const Error& error) {
  if (error) last_error = text("shoal: {}", error.message());
  return error ? -1 : 0;
}
template <class T>
Word answer(Result<T> result) {
  if (!result.ok()) return answer(result.take_error());
  if constexpr (std::is_pointer_v<T>)
    return reinterpret_cast<Word>(*result);
  else
    return static_cast<Word>(*result);
}
Word answer(Word number) { return number; }

template <class Body>
Word enter(const Body& body) try {
  return answer(body());
} catch (const std::exception& exception) {
  return answer(fail(ErrorClass::intern, "{}", exception.what()));
}

template <class Body>
Word enter(Backend* backend, const Body& body) {
  const Lock::Guard guard(backend->lock());
  return enter(body);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

const char* shoal_error() { return last_error.c_str(); }

// Of one of MPI's functions, operations or datatypes.
Word shoal_number(const char* name) {
  return enter([&] { return number_of(name); });
}

Word shoal_join(Callbacks::Put put, Callbacks::Get get, int rank, int size) {
  return enter([&]() -> Result<Backend*> {
    Callbacks store(put, get);
    SHOAL_LET(backend, Backend::join(store, rank, size));
    return backend.release();
  });
}

Word shoal_leave(Backend* backend, bool finish, diagnosis::Address place) {
  return enter(backend, [&] {
    return Word{backend->leave(finish, record_of(function_named("MPI_Finalize"), place))};
  });
}

// After a shoal_leave() that returned 1, when no other thread can call.
Word shoal_destroy(Backend* backend) {
  delete backend;
  return 0;
}

Word shoal_found_group(Backend* backend, const int* ranks, int size, const char* name, Word patience) {
  return enter(backend, [&] { return backend->found_group({ranks, ranks + size}, name, patience); });
}

Word shoal_free_group(Backend* backend, Id group) {
  return enter(backend, [&] {
    backend->free_group(group);
    return Error();
  });
}

Word shoal_lane(Backend* backend, cuda::Stream stream) {
  return enter(backend, [&] { return backend->lane(stream); });
}

Word shoal_place(Backend* backend, const char* words) {
  return enter(backend, [&] { return static_cast<Word>(backend->place(words)); });
}

Word shoal_issue(const char* packed) {
  Arguments given;
  std::memcpy(&given, packed, sizeof given);
  return enter(given.backend, [&] { return issue(given); });
}

Word shoal_await(Backend* backend, Id id, Word patience) {
  return enter(backend, [&] { return backend->await(id, patience); });
}

Word shoal_test(Backend* backend, Id id) {
  return enter(backend, [&] { return backend->test(id); });
}

Word shoal_debts(Backend* backend) {
  return enter(backend, [&] { return backend->debts(); });
}

Word shoal_debts_paid(Backend* backend) {
  return enter(backend, [&] { return backend->debts_paid(); });
}

Word shoal_finished(Backend* backend, bool wait) {
  return enter(backend, [&] { return backend->finished(wait); });
}
}
#pragma GCC visibility pop

}  // namespace shoal::python
