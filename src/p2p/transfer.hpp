// A send or receive that could not finish at once, and a message that arrived before its receive.
#pragma once

#include <span>

#include "datatype/buffer.hpp"
#include "p2p/packet.hpp"
#include "p2p/queue.hpp"
#include "p2p/request.hpp"

namespace shoal::p2p {

class Engine;
class Message;
struct Passage;

// A ready send is a standard one.
enum class Mode : std::uint8_t { standard, synchronous, receive };

class Transfer final : public Request {
 public:
  Transfer(Engine& engine, const Buffer& buffer, int peer, const Envelope& envelope, Mode mode)
      : engine(engine), buffer(buffer), layout(buffer.layout), envelope(envelope), peer(peer), mode(mode) {}

  void start() override;
  Error cancel() override;
  void explain(diagnosis::Wait& wait) const override;
  diagnosis::Item item() const;

  Token token() const { return reinterpret_cast<Token>(this); }
  static Transfer& of(Token token) { return *reinterpret_cast<Transfer*>(token); }

  Engine& engine;
  const Buffer buffer;
  const Ref<const Datatype> layout;  // the program may free the type meanwhile
  const Envelope envelope;           // a receive's pattern
  int peer;                          // in the job; for a receive, known once it is matched
  Mode mode;
  bool buffered = false;  // its buffer is Shoal's own, such as MPI_Bsend's copy
  bool on_device = false;
  bool by_copier = false;          // on a device, with a peer that may be near
  TypeMark mark;                   // of a send, under `--strict`
  Passage* passage = nullptr;      // the device layer's
  bool announced = false;          // a send whose first packet has left, or a receive that has matched one
  Transfer** queued_at = nullptr;  // a send that is not: its entry in Peer::queued
  Serial serial = 0;               // of a send that is
  Queue<Transfer, Holds::patterns>::Place place;
  Ref<Message> message;       // a receive that is for one claimed message
  Ref<Transfer> heir;         // the receive to which this absorbing one passes its data
  Count* finished = nullptr;  // counted up on completion, for those who wait for many

  // While its data flows.
  Bytes length = 0;  // of the message, which a receive's buffer may fall short of
  Bytes moved = 0;
  Bytes limit = 0;  // how far the other side is known to allow
  Token partner = 0;
  Pipe* pipe = nullptr;
  Bytes capacity = 0;
  bool shuttle = false;       // a receive that keeps its pipe
  bool awaits_match = false;  // a synchronous send that is not over when its pipe is filled
  Hook<Transfer> hook;

 private:
  friend class Engine;
  void begin();
  void dispose() override;
};

// For a receive or a probe that waits for a message from `peer`, a rank of the job or kAnySource.
void explain_receive(diagnosis::Wait& wait, diagnosis::Item::Kind kind, int peer, const Envelope& pattern);

// The first packet of a message, in a ring or copied out of it.
struct Arrival {
  Packet kind;
  int peer;
  Announcement about;
  std::span<const std::byte>
      data;  // an eager message's bytes, or an offer's note; from a far peer, its first bytes
};

class Message final : public Object {
 public:
  Message(Engine& engine, const Arrival& arrival);
  ~Message() override;

  Status status() const { return {envelope.source, envelope.tag, arrival.about.bytes}; }

  Engine& engine;
  const Envelope envelope;
  Arrival arrival;
  Serial serial = 0;
  Queue<Message, Holds::messages>::Place place;
  Hook<Message> of_sender;  // in Peer::unmatched
  Hook<Message> hook;       // among those that could be absorbed
  Ref<Transfer> absorber;   // fetches the data into `arrival.data`, to let the sender go on
  Ref<Object> owner;        // as in Request

  // Replaces `arrival.data` with private memory of that size.
  std::byte* hold(Bytes bytes);

 private:
  void dispose() override;

  std::byte* held_ = nullptr;
};

}  // namespace shoal::p2p
