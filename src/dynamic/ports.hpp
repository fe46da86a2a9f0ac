// The calls that connect two groups through a port or a socket. The port's name and the hints are read at the
// root alone, whose failure is that of its whole group.
#pragma once

#include <map>

#include "dynamic/port.hpp"
#include "dynamic/socket_link.hpp"

namespace shoal::dynamic {

// Those that this process has opened.
class Ports {
 public:
  Result<std::string> open();
  Error close(const std::string& name);
  void close_all();

  NewCommunicator accept(const char* name, const Info* hints, int root, Communicator& comm);

 private:
  std::map<std::string, std::shared_ptr<Port>> ports_;
};

NewCommunicator connect(const char* port_name, const Info* hints, int root, Communicator& comm);
NewCommunicator join(Process& process, int socket);

// Waits for a caller that has not given up, unless `hopeless` fails first. That may add sockets to watch.
NewLink take_call(p2p::Engine& engine, Port& port, const std::function<Error(Sockets&)>& hopeless);

}  // namespace shoal::dynamic
