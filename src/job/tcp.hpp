// The TCP sockets of Shoal's own, which carry no MPI data: a job's links and its ports. None blocks, and no
// name is ever looked up.
//
// A connection fails within 20 s of the other host's kernel falling silent. A process that is merely slow or
// stopped keeps it alive, because its kernel answers.
#pragma once

#include <span>

#include "job/system.hpp"

namespace shoal::job {

struct OwnAddress {
  std::string address;  // in the canonical form of its family
  std::string interface;
  bool loopback;
};

// Those of the interfaces that are up, unless they have a scope and so mean nothing on another host.
Result<std::vector<OwnAddress>> own_addresses();

struct TcpListener {
  Descriptor socket;
  int port = 0;
};

// On a free port. "::" stands for all addresses of both families, and "0.0.0.0" for those of IPv4.
Result<TcpListener> listen_on(const std::string& address);

// A socket that has begun to connect.
Result<Descriptor> dial(const std::string& address, int port);

// How a secret is written beside a listener's addresses.
std::string hexadecimal(std::string_view bytes);
// False unless `digits` are two for each of the `bytes`.
bool read_hexadecimal(std::string_view digits, std::span<unsigned char> bytes);

}  // namespace shoal::job
