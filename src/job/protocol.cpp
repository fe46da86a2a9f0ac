#include "job/protocol.hpp"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <cstring>

namespace shoal::job {
namespace {

// A leading zero byte puts the name in the abstract namespace, which leaves no file behind.
struct Address {
  explicit Address(std::string_view name)
      : length(static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 +
                                      name.copy(value.sun_path + 1, sizeof value.sun_path - 1))) {}
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&value); }

  sockaddr_un value{AF_UNIX, {}};
  socklen_t length;
};

struct Packet {
  Packet(void* bytes, std::size_t length, std::size_t descriptors) : data{bytes, length} {
    header.msg_iov = &data;
    header.msg_iovlen = 1;
    if (descriptors == 0) return;
    header.msg_control = control;
    header.msg_controllen = CMSG_SPACE(descriptors * sizeof(int));
  }

  iovec data;
  msghdr header{};
  alignas(cmsghdr) char control[CMSG_SPACE(kMaxAttached * sizeof(int))] = {};
};

}  // namespace

std::string Ticket::encode() const { return text("{}:{}", address, rank); }

std::optional<Ticket> Ticket::decode(std::string_view value) {
  const auto fields = split(value, ':');
  const auto rank = fields.size() == 2 ? parse_natural(fields[1]) : std::nullopt;
  if (!rank) return std::nullopt;
  return Ticket{std::string(fields[0]), *rank};
}

Result<Identity> Identity::draw() {
  Identity identity;
  if (getrandom(&identity, sizeof identity, 0) != sizeof identity) return system_error("cannot name the job");
  return identity;
}

Result<Descriptor> listen_at(std::string_view address) {
  const Address name(address);
  Descriptor listener(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!listener || bind(listener.get(), name.get(), name.length) != 0 || listen(listener.get(), INT_MAX) != 0)
    return system_error("cannot listen for ranks");
  return listener;
}

Result<Descriptor> connect_to(std::string_view address, int milliseconds) {
  const Address name(address);
  Descriptor connection(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  const timeval limit{milliseconds / 1000, milliseconds % 1000 * 1000L};
  if (connection && milliseconds > 0)
    setsockopt(connection.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  if (!connection || TEMP_FAILURE_RETRY(connect(connection.get(), name.get(), name.length)) != 0)
    return system_error("cannot reach the launcher, which has ended or is in another network namespace");
  return connection;
}

Result<std::array<Descriptor, 2>> socket_pair() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
    return system_error("cannot make a socket");
  return std::array{Descriptor(ends[0]), Descriptor(ends[1])};
}

std::uint64_t machine_key() {
  auto boot = read_file("/proc/sys/kernel/random/boot_id");
  struct stat space {};
  stat("/proc/self/ns/net", &space);
  return std::hash<std::string>()(boot.ok() ? *boot : "") + space.st_ino;
}

std::optional<pid_t> trusted_peer(int socket) {
  ucred peer{};
  socklen_t length = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0 || peer.uid != geteuid())
    return std::nullopt;
  return peer.pid;
}

bool send_message(int socket, std::string_view bytes, std::span<const int> attached) {
  Packet packet(const_cast<char*>(bytes.data()), bytes.size(), attached.size());
  if (cmsghdr* rights = CMSG_FIRSTHDR(&packet.header)) {
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(attached.size_bytes());
    std::memcpy(CMSG_DATA(rights), attached.data(), attached.size_bytes());
  }
  return TEMP_FAILURE_RETRY(sendmsg(socket, &packet.header, MSG_NOSIGNAL)) >= 0;
}

ssize_t receive_message(int socket, void* bytes, std::size_t capacity, std::span<Descriptor> attached) {
  Packet packet(bytes, capacity, attached.size());
  const ssize_t length = TEMP_FAILURE_RETRY(recvmsg(socket, &packet.header, MSG_CMSG_CLOEXEC));
  const cmsghdr* rights = length > 0 ? CMSG_FIRSTHDR(&packet.header) : nullptr;
  if (!rights || rights->cmsg_type != SCM_RIGHTS) return length;
  for (std::size_t i = 0; i < attached.size() && CMSG_LEN((i + 1) * sizeof(int)) <= rights->cmsg_len; ++i) {
    int number = -1;
    std::memcpy(&number, CMSG_DATA(rights) + i * sizeof number, sizeof number);
    attached[i] = Descriptor(number);
  }
  return length;
}

bool kill_on_hangup(int descriptor, pid_t victim) {
  return fcntl(descriptor, F_SETOWN, victim) == 0 && fcntl(descriptor, F_SETSIG, SIGKILL) == 0 &&
         fcntl(descriptor, F_SETFL, O_ASYNC) == 0;
}

}  // namespace shoal::job
