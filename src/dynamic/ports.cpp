#include "dynamic/ports.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <climits>

#include "comm/process.hpp"

namespace shoal::dynamic {
namespace {

constexpr int kSecondsToConnect = 180;
constexpr int kForEver = INT_MAX;

// Fails once the seconds of the hint "timeout" have passed.
Result<std::function<Error()>> time_limit(p2p::Engine& engine, const Info* hints, int by_default,
                                          std::string_view awaited) {
  const std::string* given = hints ? hints->find("timeout") : nullptr;
  const auto seconds = given ? job::parse_natural(*given) : by_default;
  if (!seconds) return fail(ErrorClass::info_value, "timeout = \"{}\" is not a number of seconds", *given);
  shm::Host& host = engine.node.host;
  return std::function([=, &host, end = host.now() + *seconds * shm::Nanoseconds{1'000'000'000}] {
    if (host.now() < end) return Error();
    return fail(ErrorClass::port, "no {} came within {} s; the hint \"timeout\" sets that limit", awaited,
                *seconds);
  });
}

// The name holds a secret, so no message repeats it.
Error not_ours() { return fail(ErrorClass::port, "port_name is not a port that this process has open"); }
Error no_name() { return fail(ErrorClass::port, "port_name is null"); }

// Until `look` has one, or fails.
Result<job::Descriptor> await_socket(p2p::Engine& engine,
                                     const std::function<Result<job::Descriptor>(Sockets&)>& look) {
  Result<job::Descriptor> found = job::Descriptor();
  await_outside(engine, [&](Sockets& sockets) {
    found = look(sockets);
    return !found.ok() || *found;
  });
  return found;
}

NewLink place_call(p2p::Engine& engine, const char* port_name, const Info* hints) {
  if (!port_name) return no_name();
  SHOAL_LET(late, time_limit(engine, hints, kSecondsToConnect, "MPI_Comm_accept"));
  SHOAL_LET(call, Call::dial(port_name));
  SHOAL_LET(socket, await_socket(engine, [&](Sockets& sockets) -> Result<job::Descriptor> {
              SHOAL_LET(answer, call.answer());
              sockets = call.sockets();
              if (!answer) SHOAL_TRY(late());
              return std::move(answer);
            }));
  // The other end waits for this greeting, and so never counts on a caller that has timed out.
  return link_over(engine, std::move(socket));
}

}  // namespace

Result<std::string> Ports::open() {
  SHOAL_LET(port, Port::open(true));
  ports_[port->name()] = port;
  return port->name();
}

Error Ports::close(const std::string& name) {
  const auto entry = ports_.extract(name);
  if (!entry) return not_ours();
  entry.mapped()->close();
  return {};
}

void Ports::close_all() {
  for (const auto& [name, port] : std::exchange(ports_, {})) port->close();
}

NewCommunicator Ports::accept(const char* name, const Info* hints, int root, Communicator& comm) {
  SHOAL_TRY(check_intra(comm));
  return bridge(comm, root, [&]() -> NewLink {
    if (!name) return no_name();
    const auto found = ports_.find(name);
    if (found == ports_.end()) return not_ours();
    SHOAL_LET(late, time_limit(comm.engine, hints, kForEver, "MPI_Comm_connect"));
    const std::shared_ptr<Port> port = found->second;
    return take_call(comm.engine, *port, [&](Sockets& /*sockets*/) {
      return port->closed() ? fail(ErrorClass::port, "another thread has closed the port") : late();
    });
  });
}

NewLink take_call(p2p::Engine& engine, Port& port, const std::function<Error(Sockets&)>& hopeless) {
  for (;;) {
    SHOAL_LET(socket, await_socket(engine, [&](Sockets& sockets) -> Result<job::Descriptor> {
                SHOAL_LET(caller, port.next_caller());
                sockets = port.sockets();
                if (!caller) SHOAL_TRY(hopeless(sockets));
                return std::move(caller);
              }));
    if (NewLink link = link_over(engine, std::move(socket)); link.ok()) return link;
  }
}

NewCommunicator connect(const char* port_name, const Info* hints, int root, Communicator& comm) {
  SHOAL_TRY(check_intra(comm));
  return bridge(comm, root, [&] { return place_call(comm.engine, port_name, hints); });
}

NewCommunicator join(Process& process, int socket) {
  int type = 0;
  socklen_t length = sizeof type;
  if (getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &length) != 0 || type != SOCK_STREAM)
    return fail(ErrorClass::arg, "fd = {} is not a stream socket", socket);
  job::Descriptor copy(fcntl(socket, F_DUPFD_CLOEXEC, 0));
  if (!copy) return system_error("cannot use the socket");
  return bridge(process.self(), 0, [&] { return link_over(process.engine, std::move(copy)); });
}

}  // namespace shoal::dynamic
