// Carries the data of one collective on a team that spans nodes: as posts on the node's board, and as
// messages to other nodes. Either way it travels as a letter, whose heading holds the call's signature.
//
// A failure does not end the collective. From then on every letter tells of it in place of its data, so the
// members that wait for this one fail too rather than wait for ever. A malformed letter ends the job, since
// nothing then says where the next one begins.
#pragma once

#include <span>
#include <vector>

#include "base/cause.hpp"
#include "coll/signature.hpp"
#include "coll/task.hpp"

namespace shoal::coll {

using Body = std::span<const std::byte>;
using Room = std::span<std::byte>;

class Courier {
 public:
  // In a reduction `total` must be equal on all members. Otherwise it is replaced by what the letters say.
  Courier(Team& team, Signature signature, Bytes total = 0);
  Courier(const Courier&) = delete;
  ~Courier() { clear(); }
  operator Team&() const { return team; }  // for the frames of tasks

  Team& team;
  Bytes total;

  // The longest body that travels in one message with its heading. A longer one is never copied.
  static Bytes short_bytes(const Team& team) {
    return team.engine.node.tuning.far_bytes / 16 - Bytes{sizeof(Heading)};
  }

  // `body` must stay as it is until deliver().
  void send(int member, Body body);
  // A long body goes straight to `landing` if it fits. In a reduction, a body must have `size` bytes.
  void expect(int member, Bytes size = 0, Room landing = {});
  // Puts `body` among parts(), in its place between the letters that are expected.
  void include(Body body) { letters_.push_back({.body = body}); }
  // Until all that was sent has left, and all that is expected is in parts().
  Task deliver();

  // One round of the board: posts `own` if it `gives`, and waits for the seats in `from`, which may include
  // its own. Their bodies are then parts(), until the round is left, as it is by any later step.
  Task meet(Body own, bool gives, Range from);
  void leave();

  // Means nothing once it has failed.
  std::span<const Body> parts() const { return parts_; }

  // Memory that lasts until clear(), as do the bodies of messages.
  Room scratch(Bytes bytes);
  // After deliver().
  void clear();

  bool failed() const { return static_cast<bool>(error_); }
  void note(Error error);
  Error result() { return std::move(error_); }
  // For what a letter says of its own contents, before that is used.
  void require(bool holds) const {
    if (!holds) [[unlikely]]
      reject();
  }

 private:
  struct Heading {
    Signature signature;
    Bytes total;
    Bytes bytes;
    ErrorClass failure;    // if so, the body is the message
    std::uint16_t spoilt;  // see spoil(); in a message its Cause follows, and the body travels apart
    std::uint16_t apart;   // as is_apart(), so that one wrong number makes nobody wait for a second message

    // What follows it in its own message.
    Bytes enclosed() const { return spoilt ? Bytes{sizeof(Cause)} : apart ? 0 : bytes; }
  };
  struct Letter {
    int member = kNoMember;
    Ref<p2p::Transfer> transfer;
    Room landing;
    Bytes size = 0;
    Heading heading;
    Body body;
  };
  static constexpr Bytes kLongestReport = 256;

  Heading heading_for(Body& body) const;
  bool is_apart(const Heading& heading) const {
    return heading.bytes > (heading.spoilt ? 0 : short_bytes(team));
  }
  Ref<p2p::Transfer> start(int member, Body data, p2p::Mode mode, Count& finished);
  bool well_formed(const Heading& heading, Bytes length) const;
  [[noreturn]] void reject() const;
  void open(Letter& letter);
  void read(int member, const Heading& heading, Body body);

  const Signature signature_;
  const bool reduces_;
  bool in_round_ = false;
  Error error_;
  std::string report_;  // of the failure, for other members

  std::vector<Letter> letters_;
  std::vector<Ref<p2p::Transfer>> others_;  // sends, and receives of long bodies
  Count opened_ = 0;                        // of letters
  Count finished_ = 0;                      // of the others
  Body sealed_body_;                        // the last that was sent
  Body sealed_;                             // its first message, which the next may be able to use
  std::vector<Body> parts_;
  std::vector<Room> chunks_;
};

}  // namespace shoal::coll
