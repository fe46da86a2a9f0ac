// What a rank and its node's steward say to each other, over Unix sockets that keep message boundaries.
//
// The rank connects to the abstract address in SHOAL_JOB and sends a Claim. The Answer that admits it carries
// the shared memory and its *line*, a socket that stays open for as long as the process lives. Notices go up
// the line. Nothing ever comes down it: any event there, which can only be the steward's end, kills the
// rank.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <span>

#include "job/job.hpp"
#include "job/system.hpp"

namespace shoal::job {

inline constexpr std::int32_t kProtocolVersion = 3;
inline constexpr int kMaxRanks = 1 << 16;
using NodeNumber = std::uint16_t;

// The value of SHOAL_JOB.
struct Ticket {
  std::string address;
  int rank = 0;

  std::string encode() const;
  static std::optional<Ticket> decode(std::string_view value);
};

struct Identity {
  std::uint64_t id = 0;
  Secret secret{};

  static Result<Identity> draw();
};

struct Claim {
  enum class Kind : std::int32_t {
    rank,
    // Questions for the supervisor, whose words follow in the same message. The answer is kNo, or kYes and
    // words.
    address,  // of `rank`
    ended,    // whether `rank` has
    share,
    unshare,
    shared,
    dispute,  // the calls that `rank` disputes
    status,
    farewell,  // of a rank that aborts: the connection is closed once the job's report has been shown
    ward,  // of the launcher of a job that `rank` spawns: kYes brings its output streams; it sends its status
  };
  std::int32_t version = kProtocolVersion;
  Kind kind = Kind::rank;
  std::int32_t rank = 0;
  Model model = Model::world;
  std::int32_t round = 0;
};

inline constexpr const char* kYes = "+";
inline constexpr const char* kNo = "-";

// On several nodes a second message follows, with a NodeNumber for each rank.
struct Answer {
  enum class Kind : std::int32_t {
    admitted,
    other_version,
    alone,  // the claimant is a rank's subprocess, and so a job of its own
    taken,  // another program of the same wrapper script holds the rank
  };
  Kind kind = Kind::admitted;
  std::int32_t size = 0;
  std::int32_t appnum = 0;
  std::int32_t cpus = 0;
  std::int32_t nodes = 1;
  std::int32_t round = 0;
  std::int32_t steward = 0;  // its process id
  Identity identity{};
};

// An abort's report, a remark or an address follows in the same message.
struct Notice {
  enum class Kind : std::int32_t { finalized, aborted, began_world, began_session, remark, address };
  Kind kind = Kind::finalized;
  std::int32_t status = 0;

  bool changes_use() const {
    return kind == Kind::finalized || kind == Kind::began_world || kind == Kind::began_session;
  }
};

inline constexpr std::size_t kMaxReport = 64 << 10;
inline constexpr std::size_t kMaxAttached = 2;
// The way to reach a job's head: printable, with the job's name before the first comma. PMI-1 allows 1024
// bytes.
inline constexpr std::size_t kMaxContact = 1000;

// `shoal why` finds watchers at abstract addresses of this, the job's id, a dash and their process id.
inline constexpr std::string_view kInquiryPrefix = "shoal-why-";

template <class Message>
std::string_view bytes_of(const Message& message) {
  return {reinterpret_cast<const char*>(&message), sizeof message};
}

// The listener does not block; the connection does. Any user can fill a listener's queue, or take a free name
// and never accept. `milliseconds`, unless it is 0, bounds the wait for room there; errno is then EAGAIN.
Result<Descriptor> listen_at(std::string_view address);
Result<Descriptor> connect_to(std::string_view address, int milliseconds = 0);

// Equal for processes that can reach each other's abstract addresses: those of one network namespace of one
// running kernel.
std::uint64_t machine_key();

Result<std::array<Descriptor, 2>> socket_pair();

// The process at the other end if it belongs to this user; 0 where its PID namespace hides it.
std::optional<pid_t> trusted_peer(int socket);

bool send_message(int socket, std::string_view bytes, std::span<const int> attached = {});

// As recv(): the message's length, 0 once the peer has gone, or -1.
ssize_t receive_message(int socket, void* bytes, std::size_t capacity, std::span<Descriptor> attached = {});

// Has the kernel kill `victim` (a process, or a negated process group) when the far end of `descriptor`
// closes. This takes no thread, and works however the holder of that end dies. Safe after vfork().
bool kill_on_hangup(int descriptor, pid_t victim);

}  // namespace shoal::job
