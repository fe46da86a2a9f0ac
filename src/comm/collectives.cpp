#include "comm/collectives.hpp"

#include <climits>

#include "coll/roles.hpp"
#include "comm/founding.hpp"
#include "comm/topology.hpp"

namespace shoal {
namespace {

using coll::Kind;

// What the standard calls the arguments of one side. Only the `v` and `w` forms have displacements.
struct Names {
  const char* buffer;
  const char* count;
  const char* type;
  const char* displacements = nullptr;
  bool has_types = false;
};

Names names_of(Kind kind, bool send) {
  const char* buffer = send ? "sendbuf" : "recvbuf";
  const char* counts = send ? "sendcounts" : "recvcounts";
  const char* type = send ? "sendtype" : "recvtype";
  const Names plain{buffer, send ? "sendcount" : "recvcount", type};
  switch (kind) {
    case Kind::bcast:
      return {"buffer", "count", "datatype"};
    case Kind::gatherv:
    case Kind::allgatherv:
    case Kind::neighbor_allgatherv:
      return send ? plain : Names{buffer, counts, type, "displs"};
    case Kind::scatterv:
      return send ? Names{buffer, counts, type, "displs"} : plain;
    case Kind::alltoallv:
    case Kind::neighbor_alltoallv:
      return {buffer, counts, type, send ? "sdispls" : "rdispls"};
    case Kind::alltoallw:
    case Kind::neighbor_alltoallw:
      return {buffer, counts, send ? "sendtypes" : "recvtypes", send ? "sdispls" : "rdispls", true};
    default:
      return plain;
  }
}

// An argument, or one element of it. It is put into words only for an error.
struct Argument {
  const char* name;
  int index = -1;

  std::string words() const { return index < 0 ? name : text("{}[{}]", name, index); }
};

Error missing(const char* name) { return fail(ErrorClass::arg, "{} is null", name); }

[[gnu::cold]] Error negative_count(Kind kind, Argument argument, Count count, bool may_be_int) {
  if (!may_be_int || count < INT_MIN)
    return fail(ErrorClass::count, "{} = {} is negative", argument.words(), count);
  return fail(ErrorClass::count, "{} = {} is negative. An int may have overflowed: {}_c takes 64-bit counts",
              argument.words(), count, coll::name(kind));
}

Error check_type(Argument argument, const Datatype* type) {
  if (!type) return fail(ErrorClass::type, "{} is MPI_DATATYPE_NULL or not a datatype", argument.words());
  if (!type->committed())
    return fail(ErrorClass::type, "{}, {}, has not been committed", argument.words(), type->describe());
  return {};
}

Error check_size(Argument argument, Count count, const Datatype& type, int blocks = 1) {
  Bytes bytes = 0;
  if (!__builtin_mul_overflow(count, type.size(), &bytes) && !__builtin_mul_overflow(bytes, blocks, &bytes))
    return {};
  return fail(ErrorClass::count, "{} = {} elements of {} bytes make more than 2^63 bytes", argument.words(),
              count, type.size());
}

// A null buffer is MPI_BOTTOM, which is right only if the datatype or the displacement supplies an address.
Error check_address(const char* name, const void* base, const Datatype& type, Count displacement = 0) {
  if (base || type.size() == 0 || type.true_lb() >= shm::kPage || displacement >= shm::kPage) return {};
  return fail(ErrorClass::buffer, "{} is null, but its count is not 0", name);
}

Error misplaced_in_place(const char* name) {
  return fail(ErrorClass::buffer, "{} is MPI_IN_PLACE, which this call does not allow there on this rank",
              name);
}

Error check_equal_blocks(Kind kind, const coll::Side& side, const Names& names, int blocks) {
  if (side.count < 0) return negative_count(kind, {names.count}, side.count, true);
  if (side.count == 0) return {};
  SHOAL_TRY(check_type({names.type}, side.type));
  SHOAL_TRY(check_size({names.count}, side.count, *side.type, blocks));
  return check_address(names.buffer, side.base, *side.type);
}

// Negative displacements are legal. One that is the running sum of the blocks, cut to 32 bits, is no
// accident.
bool has_wrapped(Count displacement, __int128_t sum) {
  return displacement < 0 && sum > INT_MAX && static_cast<std::int32_t>(sum) == displacement;
}

[[gnu::cold]] Error wrapped_displacement(Kind kind, const Names& names, int block, Count displacement,
                                         Count sum) {
  return fail(
      ErrorClass::arg,
      "{}[{}] = {}, the displacement for {} {}, lies outside {}. The blocks before it add up to {}, so an "
      "int has overflowed. {}_c takes 64-bit displacements",
      names.displacements, block, displacement, coll::is_neighborhood(kind) ? "neighbor" : "rank", block,
      names.buffer, sum, coll::name(kind));
}

Error check_varied_blocks(Kind kind, const coll::Side& side, const Names& names, int blocks) {
  if (!side.counts) return missing(names.count);
  __int128_t sum = 0;  // in the unit of the displacements
  for (int i = 0; i < blocks; ++i) {
    const Count count = side.counts[i];
    if (count < 0) return negative_count(kind, {names.count, i}, count, side.counts.narrow());
    if (count == 0) continue;
    if (!side.displacements) return missing(names.displacements);
    if (names.has_types && !side.types) return missing(names.type);
    const Datatype* type = side.type_at(i);
    SHOAL_TRY(check_type({names.type, names.has_types ? i : -1}, type));
    SHOAL_TRY(check_size({names.count, i}, count, *type));
    const Count displacement = side.displacements[i];
    if (side.displacements.narrow()) {
      if (has_wrapped(displacement, sum) && type->size() > 0)
        return wrapped_displacement(kind, names, i, displacement, static_cast<Count>(sum));
      sum += __int128_t{count} * (names.has_types ? type->extent() : 1);
    }
    if (Bytes offset = 0; !names.has_types && __builtin_mul_overflow(displacement, type->extent(), &offset))
      return fail(ErrorClass::arg, "{}[{}] = {} extents of {} bytes make more than 2^63 bytes",
                  names.displacements, i, displacement, type->extent());
    SHOAL_TRY(check_address(names.buffer, side.base, *type, displacement));
  }
  return {};
}

Error check_edges(const coll::Call& call, const coll::Edges& edges) {
  if (!edges.side || edges.count == 0) return {};
  const Names names = names_of(call.kind, edges.side == &call.send);
  if (edges.side->in_place) return misplaced_in_place(names.buffer);
  if (names.displacements) return check_varied_blocks(call.kind, *edges.side, names, edges.count);
  return check_equal_blocks(call.kind, *edges.side, names,
                            edges.block == coll::Edges::kEach ? edges.count : 1);
}

Error check_moves(const Communicator& comm, const coll::Call& call) {
  if (comm.inter() && !coll::has_root(call.kind) && call.send.in_place) return misplaced_in_place("sendbuf");
  const coll::Moves moves = coll::moves_of(comm.team(), call);
  if (moves.out.side != moves.in.side) SHOAL_TRY(check_edges(call, moves.out));
  return check_edges(call, moves.in);
}

// Returns how many elements each rank contributes.
Result<Count> check_reduction_counts(const Communicator& comm, const coll::Call& call) {
  const coll::Side& side = call.receive;
  const bool varied = call.kind == Kind::reduce_scatter;
  const bool scatters = varied || call.kind == Kind::reduce_scatter_block;
  const char* name = varied ? "recvcounts" : scatters ? "recvcount" : "count";
  if (varied && !side.counts) return missing(name);
  Count total = 0;
  for (int i = 0; i < (scatters ? comm.size() : 1); ++i) {
    const Argument argument{name, varied ? i : -1};
    const Count count = side.count_at(i);
    if (count < 0) return negative_count(call.kind, argument, count, !varied || side.counts.narrow());
    if (__builtin_add_overflow(total, count, &total))
      return fail(ErrorClass::count, "with {} = {} the counts add up to more than 2^63", argument.words(),
                  count);
  }
  if (total == 0) return total;
  SHOAL_TRY(check_type({"datatype"}, side.type));
  SHOAL_TRY(check_size({name}, total, *side.type));
  return total;
}

Error check_reduction(const Communicator& comm, coll::Call& call) {
  if (call.kind == Kind::reduce && call.root == kProcNull) return {};
  if (call.kind == Kind::scan || call.kind == Kind::exscan) SHOAL_TRY(check_intra(comm));
  SHOAL_LET(total, check_reduction_counts(comm, call));
  if (!call.op) return fail(ErrorClass::op, "op is MPI_OP_NULL or not an operation");
  if (is_equality(*call.op)) return misplaced_equality();
  if (total == 0) return {};
  const Datatype& type = *call.receive.type;
  SHOAL_TRY(Reducer::check(*call.op, type));

  const coll::Fold fold = coll::fold_of(comm.team(), call);
  const bool in_place = fold.gives && call.send.in_place;
  if (in_place && (comm.inter() || (call.kind == Kind::reduce && call.root != comm.rank())))
    return misplaced_in_place("sendbuf");
  if (fold.gives && !in_place) SHOAL_TRY(check_address("sendbuf", call.send.base, type));
  if (fold.output.bytes == 0 && !in_place) return {};
  if (call.receive.in_place) return misplaced_in_place("recvbuf");
  SHOAL_TRY(check_address("recvbuf", call.receive.base, type));

  // The standard forbids one buffer in both roles. Where Open MPI runs that all the same, programs rely on
  // it.
  if (!fold.gives || in_place || !call.send.base || call.send.base != call.receive.base) return {};
  if (call.kind == Kind::reduce || (call.kind == Kind::allreduce && total > 1))
    return fail(ErrorClass::buffer, "sendbuf and recvbuf are both {}. Pass MPI_IN_PLACE as sendbuf instead",
                call.send.base);
  call.send.in_place = !comm.inter();
  return {};
}

Error check_root(const Communicator& comm, int root) {
  if (root >= 0 ? root < comm.peer_count() : comm.inter() && (root == kRoot || root == kProcNull)) return {};
  if (root == kRoot || root == kProcNull)
    return fail(ErrorClass::root, "root = {}, which only an intercommunicator takes",
                root == kRoot ? "MPI_ROOT" : "MPI_PROC_NULL");
  return fail(ErrorClass::root, "root = {} is out of range: {} has {} ranks", root,
              comm.inter() ? "the remote group" : "comm", comm.peer_count());
}

}  // namespace

Error detail::check_thoroughly(const Communicator& comm, coll::Call& call) {
  if (coll::has_root(call.kind)) SHOAL_TRY(check_root(comm, call.root));
  if (coll::is_reduction(call.kind)) return check_reduction(comm, call);
  if (coll::is_neighborhood(call.kind)) {
    if (!comm.topology) return fail(ErrorClass::topology, "comm has no topology, and so no neighbors");
    call.neighbors = &comm.topology->neighbors;
  }
  return check_moves(comm, call);
}

Result<Ref<Request>> prepare_collective(Communicator& comm, coll::Call& call) {
  SHOAL_TRY(check_collective(comm, call));
  Ref<Request> request = coll::prepare(comm.team(), call);
  request->owner = &comm;
  return request;
}

}  // namespace shoal
