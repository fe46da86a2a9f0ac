#include "comm/streams.hpp"

#include <bit>
#include <charconv>

#include "comm/collectives.hpp"
#include "comm/constructors.hpp"

namespace shoal {
namespace {

Result<cuda::Stream> decode_stream(const std::string* value) {
  if (!value) return fail(ErrorClass::info_nokey, R"(info has the key "type" but not "value")");
  std::array<std::uint8_t, sizeof(void*)> bytes{};
  bool valid = value->size() == 2 * bytes.size();
  for (std::size_t i = 0; valid && i < bytes.size(); ++i) {
    const char* digits = value->data() + 2 * i;
    valid = std::from_chars(digits, digits + 2, bytes[i], 16).ptr == digits + 2;
  }
  if (valid) return std::bit_cast<cuda::Stream>(bytes);
  return fail(ErrorClass::info_value, R"(value = "{}" is not a cudaStream_t as MPIX_Info_set_hex writes it)",
              *value);
}

}  // namespace

Result<Ref<p2p::Stream>> stream_create(p2p::Engine& engine, const Info* info) {
  const std::string* type = info ? info->find("type") : nullptr;
  if (!type) return p2p::Stream::create(engine, std::nullopt);
  if (*type != "cudaStream_t" && *type != "CUstream")
    return fail(ErrorClass::info_value, R"(type = "{}" is not "cudaStream_t")", *type);
  SHOAL_LET(stream, decode_stream(info->find("value")));
  return p2p::Stream::create(engine, stream);
}

NewCommunicator stream_comm_create(Communicator& comm, p2p::Stream* stream) {
  SHOAL_LET(made, comm_dup(comm));
  made->stream = stream;
  return made;
}

Result<Ref<Request>> enqueue(Communicator& comm, Ref<Request> request) {
  if (!comm.stream) return fail(ErrorClass::comm, "comm has no stream. See MPIX_Stream_comm_create");
  return static_cast<p2p::Stream&>(*comm.stream).start(std::move(request));
}

Result<Ref<Request>> defer_collective(Communicator& comm, coll::Call& call) {
  SHOAL_TRY(check_collective(comm, call));
  call.stream_ordered = true;
  Ref<Request> request = coll::defer(comm.team(), call);
  request->owner = &comm;
  return request;
}

}  // namespace shoal
