// The TCP connection between a steward and its job's head. It never blocks. Each end sends a salt and then an
// empty sealed message, and a peer that has not thereby shown the job's secret can make it read no more than
// that. job/tcp.hpp says when it fails.
#pragma once

#include <deque>

#include "launcher/loop.hpp"
#include "launcher/secrets.hpp"

namespace shoal::launcher {

class Link {
 public:
  enum class End { steward, head };

  // `socket` may still be connecting. `on_news` is called after anything has happened, and may destroy the
  // link.
  Link(Loop& loop, job::Descriptor socket, const job::Secret& secret, End end, Callback on_news);
  Link(const Link&) = delete;

  bool trusted() const { return trusted_; }
  // Why nothing more will come; empty until then.
  const std::string& failure() const { return failure_; }

  // The failure was not the other end's leaving.
  bool cut() const { return cut_; }

  // Only once it is trusted.
  void send(std::string_view message);
  std::optional<std::string> receive();

 private:
  void flush();
  void read();
  void digest();
  void close(std::string cause);

  Watched socket_;
  const job::Secret secret_;
  const End end_;
  const Cipher::Salt salt_ = Cipher::draw_salt();
  std::optional<Cipher> sealer_;
  std::optional<Cipher> opener_;
  bool trusted_ = false;
  bool cut_ = false;
  std::string failure_;
  std::string outgoing_;
  std::string incoming_;
  std::deque<std::string> messages_;
};

}  // namespace shoal::launcher
