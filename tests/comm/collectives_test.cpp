// Which arguments of a collective are checked. Only the check runs, so the buffers are never touched.
#include "comm/harness.hpp"
#include "datatype/constructors.hpp"

namespace shoal::test {
namespace {

using coll::Kind;
using coll::Side;

struct Caller {
  explicit Caller(Communicator& comm) : comm(comm) {}

  Error check(Kind kind, const Side& send, const Side& receive, int root = 0) const {
    coll::Call call{kind, send, receive, root, op};
    return check_collective(comm, call);
  }

  Communicator& comm;
  Datatype* type = &comm.process.builtins[Builtin::int_];
  Op* op = &comm.process.op(OpKind::sum);
  int data[2] = {};
  const Side out{&data[0], 2, type};
  const Side in{&data[1], 2, type};
  const Side in_place{.in_place = true};
  const Side garbage{nullptr, -1, nullptr};
  const Side no_buffer{nullptr, 2, type};
};

TEST(CollectiveArguments, ThoseWithoutSignificanceAreIgnored) {
  run_job(3, 1, [](Process& process) {
    const Caller c(process.world());
    const int own = process.rank();
    const int other = (own + 1) % 3;
    expect_ok(c.check(Kind::gatherv, c.out, c.garbage, other));
    expect_ok(c.check(Kind::scatterv, c.garbage, c.in, other));
    expect_ok(c.check(Kind::gather, c.in_place, c.in, own));
    expect_ok(c.check(Kind::scatter, c.out, c.in_place, own));
    expect_ok(c.check(Kind::alltoall, c.in_place, c.in));
    expect_ok(c.check(Kind::reduce, c.out, c.no_buffer, other));
    EXPECT_EQ(c.check(Kind::exscan, c.out, c.no_buffer).kind(),
              own == 0 ? ErrorClass::success : ErrorClass::buffer);
    for (const Kind kind : {Kind::bcast, Kind::allgather, Kind::allreduce, Kind::reduce_scatter_block})
      expect_ok(c.check(kind, {}, {}));
    const int zeros[3] = {};
    expect_ok(c.check(Kind::alltoallw, {.counts = zeros}, {.counts = zeros}));
  });
}

TEST(CollectiveArguments, ABadOneIsNamedWithItsValue) {
  run_job(3, 1, [](Process& process) {
    Caller c(process.world());
    const int own = process.rank();
    const int other = (own + 1) % 3;
    expect_error(c.check(Kind::bcast, c.out, {}, 3), ErrorClass::root, "root = 3");
    expect_error(c.check(Kind::reduce, c.out, c.in, kRoot), ErrorClass::root, "MPI_ROOT");
    expect_error(c.check(Kind::bcast, c.garbage, {}), ErrorClass::count,
                 "count = -1 is negative. An int may have overflowed: MPI_Bcast_c");
    expect_error(c.check(Kind::bcast, c.no_buffer, {}), ErrorClass::buffer, "buffer is null");
    expect_error(c.check(Kind::gather, c.out, c.garbage, own), ErrorClass::count, "recvcount = -1");
    expect_error(c.check(Kind::allgather, {c.data, 1, nullptr}, c.in), ErrorClass::type, "sendtype");
    expect_error(c.check(Kind::allreduce, c.out, {c.data, Count{1} << 62, c.type}), ErrorClass::count,
                 "2^63");
    expect_error(c.check(Kind::allgatherv, c.out, c.in), ErrorClass::arg, "recvcounts is null");
    expect_error(c.check(Kind::neighbor_alltoall, c.out, c.in), ErrorClass::topology, "no topology");
    const Count ones[3] = {1, 1, 1};
    const Count wild[3] = {0, 1, Count{1} << 62};
    expect_error(c.check(Kind::allgatherv, c.out, {c.data, 0, c.type, ones, wild}), ErrorClass::arg,
                 "displs[2] = 4611686018427387904");

    expect_error(c.check(Kind::bcast, c.in_place, {}), ErrorClass::buffer, "buffer is MPI_IN_PLACE");
    expect_error(c.check(Kind::gather, c.in_place, c.in, other), ErrorClass::buffer,
                 "sendbuf is MPI_IN_PLACE");
    expect_error(c.check(Kind::reduce, c.in_place, c.in, other), ErrorClass::buffer,
                 "sendbuf is MPI_IN_PLACE");
    expect_error(c.check(Kind::scatter, c.in_place, c.in, own), ErrorClass::buffer,
                 "sendbuf is MPI_IN_PLACE");
    expect_error(c.check(Kind::allreduce, c.in, c.in), ErrorClass::buffer, "Pass MPI_IN_PLACE");

    const int counts[] = {1, 1, -5};
    const int displacements[] = {0, 4, 8};
    const auto draft = value_of(type_contiguous(Form::plain, 2, *c.type));
    Datatype* const types[] = {c.type, draft.get(), nullptr};
    expect_error(c.check(Kind::reduce_scatter, c.out, {.counts = counts}), ErrorClass::count,
                 "recvcounts[2] = -5");
    expect_error(c.check(Kind::scatterv, {c.data, 0, c.type, counts}, c.in, own), ErrorClass::arg,
                 "displs is null");
    expect_error(c.check(Kind::alltoallw, c.in_place, {c.data, 0, nullptr, counts, displacements, types}),
                 ErrorClass::type,
                 "recvtypes[1], a datatype from MPI_Type_contiguous, has not been committed");

    c.op = &process.op(OpKind::maxloc);
    expect_error(c.check(Kind::allreduce, c.out, c.in), ErrorClass::op, "MPI_MAXLOC");
    c.op = nullptr;
    expect_error(c.check(Kind::scan, c.out, c.in), ErrorClass::op, "MPI_OP_NULL");
  });
}

TEST(CollectiveArguments, OnAnIntercommunicatorTheRoleDecides) {
  run_job(3, 1, [](Process& process) {
    const bool alone = process.rank() == 0;
    const auto local = value_of(comm_split(process.world(), alone, 0));
    const auto inter = value_of(intercomm_create(*local, 0, &process.world(), alone, 0));
    const Caller c(*inter);
    for (const Kind kind : {Kind::bcast, Kind::gatherv, Kind::scatter, Kind::reduce})
      expect_ok(c.check(kind, c.garbage, c.garbage, kProcNull));
    expect_ok(c.check(Kind::gather, c.garbage, c.in, kRoot));
    expect_ok(c.check(Kind::reduce, c.garbage, c.in, kRoot));
    expect_ok(c.check(Kind::gather, c.out, c.garbage, 0));
    EXPECT_EQ(c.check(Kind::bcast, c.out, {}, 1).kind(), alone ? ErrorClass::success : ErrorClass::root);
    for (const Kind kind : {Kind::allgather, Kind::alltoall, Kind::allreduce, Kind::reduce, Kind::gather})
      expect_error(c.check(kind, c.in_place, c.in), ErrorClass::buffer, "sendbuf is MPI_IN_PLACE");
    expect_error(c.check(Kind::scan, c.out, c.in), ErrorClass::comm, "intercommunicator");
  });
}

TEST(CollectiveArguments, ANegativeDisplacementFailsOnlyIfItProvablyWrapped) {
  run_job(3, 1, [](Process& process) {
    const Caller c(process.world());
    const int counts[] = {2'000'000'000, 147'484'296, 1};
    const auto allgatherv = [&](Numbers displacements) {
      return c.check(Kind::allgatherv, c.out, {c.data, 0, c.type, counts, displacements});
    };
    const int wrapped[] = {0, 2'000'000'000, -2'147'483'000};
    expect_error(
        allgatherv(wrapped), ErrorClass::arg,
        "displs[2] = -2147483000, the displacement for rank 2, lies outside recvbuf. The blocks before it "
        "add up to 2147484296, so an int has overflowed. MPI_Allgatherv_c takes 64-bit displacements");
    const int merely_negative[] = {0, 2'000'000'000, -2'147'483'001};
    expect_ok(allgatherv(merely_negative));
    const std::int64_t wide[] = {0, 2'000'000'000, -2'147'483'000};
    expect_ok(allgatherv(wide));

    // MPI_Alltoallw's displacements are in bytes.
    const int quarters[] = {500'000'000, 36'871'074, 1};
    Datatype* const types[] = {c.type, c.type, c.type};
    expect_error(c.check(Kind::alltoallw, c.in_place, {c.data, 0, nullptr, quarters, wrapped, types}),
                 ErrorClass::arg, "rdispls[2] = -2147483000");
  });
}

TEST(CollectiveArguments, OneBufferInBothRolesWorksWhereOpenMpiAllowsIt) {
  run_job(4, 1, [](Process& process) {
    const Caller c(process.world());
    for (const Kind kind : {Kind::allreduce, Kind::scan}) {
      int value = 1;
      coll::Call call{kind, {&value}, {&value, 1, c.type}, 0, c.op};
      expect_ok(run_collective(c.comm, call));
      EXPECT_EQ(value, kind == Kind::scan ? process.rank() + 1 : 4);
    }
  });
}

}  // namespace
}  // namespace shoal::test
