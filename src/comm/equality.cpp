#include "comm/equality.hpp"

#include <algorithm>

#include "comm/collectives.hpp"
#include "comm/process.hpp"
#include "comm/requests.hpp"

namespace shoal {

Error misplaced_equality() {
  return fail(ErrorClass::op,
              "op = MPIX_EQUAL is only for MPI_Reduce and MPI_Allreduce on an intracommunicator");
}

Error compare_instead(Communicator& comm, const coll::Call& call, Error refusal) {
  const bool rooted = call.kind == coll::Kind::reduce;
  if (refusal.kind() != ErrorClass::op || !call.op || !is_equality(*call.op) || comm.inter() ||
      (!rooted && call.kind != coll::Kind::allreduce))
    return refusal;
  const bool wants = !rooted || call.root == comm.rank();
  if (wants && (!call.receive.base || call.receive.in_place))
    return fail(ErrorClass::buffer, "recvbuf is not the address of an int, which MPIX_EQUAL needs");
  const void* input = !call.send.in_place ? call.send.base : wants ? call.receive.base : nullptr;
  const Buffer data = Buffer::of(input, call.receive.count, call.receive.type);
  if (data.bytes > 0 && !input && call.receive.type->true_lb() < shm::kPage)
    return fail(ErrorClass::buffer, "sendbuf is null or MPI_IN_PLACE, but its count is not 0");

  // Ranks differ in a bit if it is set both in one's data and in the complement of another's.
  std::vector<std::byte> bits(2 * data.bytes);
  const auto complement = bits.begin() + data.bytes;
  SHOAL_TRY(pack_whole(comm.engine, data, bits.data()));
  std::transform(bits.begin(), complement, complement, std::bit_not());
  coll::Call all{.kind = coll::Kind::allreduce,
                 .send = {.in_place = true},
                 .receive = {bits.data(), std::ssize(bits), &comm.process.builtins[Builtin::byte]},
                 .op = &comm.process.op(OpKind::bor)};
  SHOAL_TRY(run_collective(comm, all));
  if (!wants) return {};

  const int equal =
      std::equal(bits.begin(), complement, complement, [](auto set, auto clear) { return set == ~clear; });
  const Buffer result = Buffer::raw(call.receive.base, sizeof equal);
  const auto* answer = reinterpret_cast<const std::byte*>(&equal);
  if (comm.engine.device.holds(result)) return comm.engine.device.write(result, 0, answer, sizeof equal);
  result.unpack(0, answer, sizeof equal);
  return {};
}

}  // namespace shoal
