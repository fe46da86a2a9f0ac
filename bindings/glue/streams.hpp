// MPICH's MPIX_Stream, and the calls that are enqueued on one.
#pragma once

#include "comm/streams.hpp"
#include "completion.hpp"

namespace shoal::bindings::glue {

inline constexpr MPIX_Stream kNullStream = 0x3c000000;

// Null for MPIX_STREAM_NULL.
inline Result<p2p::Stream*> to_stream(MPIX_Stream handle) {
  if (handle == kNullStream) return nullptr;
  const auto found = permanent().streams.find(handle);
  if (found == permanent().streams.end())
    return fail(ErrorClass::arg, "stream = {:#x} is not a stream", handle);
  return static_cast<p2p::Stream*>(found->second.get());
}

inline Error stream_create(Info* info, MPIX_Stream& handle) {
  SHOAL_LET(stream, shoal::stream_create(process().engine, info));
  auto& streams = permanent().streams;
  handle = (streams.empty() ? kNullStream : streams.rbegin()->first) + 1;
  stream->handle = handle;
  streams[handle] = stream;
  return {};
}

inline Error stream_free(MPIX_Stream& handle) {
  SHOAL_LET(found, to_stream(handle));
  if (!found) return fail(ErrorClass::arg, "stream is MPIX_STREAM_NULL");
  const Ref<p2p::Stream> stream = found;
  stream->handle = kNullStream;
  permanent().streams.erase(std::exchange(handle, kNullStream));
  return stream->drain();
}

inline Error stream_comm_create(Communicator& comm, MPIX_Stream handle, NewComm newcomm) {
  SHOAL_LET(stream, to_stream(handle));
  return assign(newcomm, shoal::stream_comm_create(comm, stream));
}

inline Error comm_get_stream(Communicator& comm, int idx, MPIX_Stream& handle) {
  return assign(handle, comm.stream && idx == 0 ? comm.stream->handle : kNullStream);
}

inline Error stream_progress(MPIX_Stream handle) {
  SHOAL_TRY(to_stream(handle).take_error());
  process().engine.test([] { return false; });
  return {};
}

// Holds the stream up until the requests, of which any may be null, are complete. `call` has returned by
// then, so a failure goes to the communicator's handler, or where that returns errors, to the stream's next
// call.
inline Error wait_on(const char* call, p2p::Stream& stream, const std::vector<Ref<Request>>& requests,
                     Statuses statuses) {
  return stream.wait(requests, [call, requests, statuses]() -> Error {
    Error first;
    for (int i = 0; i < std::ssize(requests); ++i) {
      const Ref<Request>& request = requests[i];
      if (!request) {
        statuses.report_empty(i);
        continue;
      }
      statuses.report(request->status, i);
      if (!request->error) continue;
      auto* comm = static_cast<Communicator*>(request->owner.get());
      if (comm && comm->error_handler().action != ErrorHandler::Action::return_code)
        raise(call, Scope{}, blame(comm, request->error.copy()));
      else if (!first)
        first = fail(request->error.kind(), "an earlier {} failed: {}", call, request->error.message());
    }
    return first;
  });
}

inline Error enqueue_whole(const char* call, Communicator& comm, Ref<Request> request,
                           Statuses statuses = Statuses(nullptr)) {
  SHOAL_LET(started, enqueue(comm, std::move(request)));
  return wait_on(call, static_cast<p2p::Stream&>(*comm.stream), {started}, statuses);
}

inline Error send_enqueue(const Buffer& buffer, int dest, int tag, Communicator& comm) {
  return enqueue_whole("MPIX_Send_enqueue", comm,
                       detail::prepare(comm, {buffer, dest, tag}, p2p::Mode::standard));
}

inline Error recv_enqueue(const Buffer& buffer, int source, int tag, Communicator& comm, Statuses statuses) {
  return enqueue_whole("MPIX_Recv_enqueue", comm,
                       detail::prepare(comm, {buffer, source, tag}, p2p::Mode::receive), statuses);
}

inline Error start_send_enqueue(const Buffer& buffer, int dest, int tag, Communicator& comm,
                                Ref<Request>& request) {
  return assign(request, enqueue(comm, detail::prepare(comm, {buffer, dest, tag}, p2p::Mode::standard)));
}

inline Error start_recv_enqueue(const Buffer& buffer, int source, int tag, Communicator& comm,
                                Ref<Request>& request) {
  return assign(request, enqueue(comm, detail::prepare(comm, {buffer, source, tag}, p2p::Mode::receive)));
}

inline Error enqueue_collective(const char* name, Communicator& comm, coll::Call& call) {
  SHOAL_LET(request, defer_collective(comm, call));
  return enqueue_whole(name, comm, request);
}

// The handles are freed at once.
inline Error wait_for_handles(const char* call, Requests handles, Statuses statuses) {
  std::vector<Ref<Request>> requests(handles.size());
  Object* stream = nullptr;
  for (int i = 0; i < handles.size(); ++i) {
    if (handles.is_null(i)) continue;
    if (!(requests[i] = handles[i])) return handles.invalid(i);
    const auto* comm = static_cast<const Communicator*>(requests[i]->owner.get());
    if (!requests[i]->stream_ordered)
      return fail(ErrorClass::request, "{} is not from an enqueued call", handles.name(i));
    if (stream && comm->stream.get() != stream)
      return fail(ErrorClass::request, "{} is on another stream than the requests before it",
                  handles.name(i));
    stream = comm->stream.get();
  }
  if (stream) SHOAL_TRY(wait_on(call, static_cast<p2p::Stream&>(*stream), requests, statuses));
  for (int i = 0; i < handles.size(); ++i) {
    if (!stream) statuses.report_empty(i);
    if (Request* request = handles[i]) handles.free(i, *request);
  }
  return {};
}

inline Error wait_enqueue(Requests request, Statuses status) {
  return wait_for_handles("MPIX_Wait_enqueue", request, status);
}

inline Error waitall_enqueue(int /*count*/, Requests requests, Statuses statuses) {
  return wait_for_handles("MPIX_Waitall_enqueue", requests, statuses);
}

}  // namespace shoal::bindings::glue
