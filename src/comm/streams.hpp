// Communicators that are tied to a CUDA stream, in the manner of MPICH's MPIX_Stream.
#pragma once

#include "coll/call.hpp"
#include "comm/messages.hpp"
#include "p2p/device_stream.hpp"

namespace shoal {

// The keys are `type`, which is "cudaStream_t", and `value`, the handle's bytes in hexadecimal. With neither,
// or a null `info`, the stream is on no GPU.
Result<Ref<p2p::Stream>> stream_create(p2p::Engine& engine, const Info* info);

// A collective. `stream` may be null on any rank.
NewCommunicator stream_comm_create(Communicator& comm, p2p::Stream* stream);

// p2p::Stream::start, on the communicator's stream.
Result<Ref<Request>> enqueue(Communicator& comm, Ref<Request> request);

// An inactive request for the nonblocking form, to be enqueued.
Result<Ref<Request>> defer_collective(Communicator& comm, coll::Call& call);

}  // namespace shoal
