// Spawning, ports and names.
#pragma once

#include "glue/communicators.hpp"
#include "relations.hpp"

namespace shoal::bindings::glue {

using Programs = Result<std::vector<dynamic::Program>>;

inline Error spawn(const std::function<Programs()>& describe, int root, Communicator& comm, NewComm made,
                   int* errcodes) {
  int processes = 0;
  Error error = assign(made, relations().spawner.spawn(describe, root, comm, processes));
  const int failed = *to_native(Choice::error, static_cast<int>(ErrorClass::spawn));
  if (errcodes) std::fill_n(errcodes, processes, error ? failed : 0);
  return error;
}

inline Error comm_spawn(const char* command, char** argv, int maxprocs, const Info* info, int root,
                        Communicator& comm, NewComm made, int* errcodes) {
  const auto describe = [&]() -> Programs {
    return std::vector<dynamic::Program>{{command, argv, maxprocs, info}};
  };
  return spawn(describe, root, comm, made, errcodes);
}

inline Error comm_spawn_multiple(int count, char** commands, char*** argv, const int* maxprocs,
                                 const void* infos, int root, Communicator& comm, NewComm made,
                                 int* errcodes) {
  const auto describe = [&]() -> Programs {
    if (count < 1) return fail(ErrorClass::arg, "count = {} names no command", count);
    SHOAL_TRY(require("array_of_commands", commands));
    SHOAL_TRY(require("array_of_maxprocs", maxprocs));
    SHOAL_TRY(require("array_of_info", infos));
    std::vector<dynamic::Program> programs;
    for (int i = 0; i < count; ++i) {
      Info* info = nullptr;
      SHOAL_TRY(to_object_or_null<HandleKind::info>(info, "array_of_info", load_handle(infos, i)));
      programs.push_back({commands[i], argv ? argv[i] : nullptr, maxprocs[i], info});
    }
    return programs;
  };
  return spawn(describe, root, comm, made, errcodes);
}

inline Error comm_get_parent(NewComm parent) {
  parent = relations().parent;
  if (!parent) return {};
  if (parent->freed()) return assign(parent, relations().parent = nullptr);
  // However often the handle is given out, it is freed once. The caller publishes it again in the same slot.
  if (parent->handle != 0) handles.withdraw(HandleKind::comm, *parent);
  return {};
}

inline Error comm_disconnect(Held<HandleKind::comm> comm) {
  const Ref<Communicator> left = comm.object;
  SHOAL_TRY(left->check_established());
  SHOAL_TRY(comm_free(comm));
  return blame(left.get(), process().connections.disconnect(*left));
}

inline Error give_port_name(Result<std::string> name, char* to) {
  if (name.ok()) copy_string(*name, to, kNative.max_port_name);
  return name.take_error();
}

inline Error open_port(Info* /*info*/, char* name) { return give_port_name(relations().ports.open(), name); }
inline Error close_port(const char* name) { return relations().ports.close(name); }

inline Error comm_accept(const char* port, Info* info, int root, Communicator& comm, NewComm made) {
  return assign(made, relations().ports.accept(port, info, root, comm));
}

inline Error comm_connect(const char* port, Info* info, int root, Communicator& comm, NewComm made) {
  return assign(made, dynamic::connect(port, info, root, comm));
}

inline Error comm_join(int fd, NewComm made) { return assign(made, dynamic::join(process(), fd)); }

inline Error publish_name(const char* service, Info* /*info*/, std::string_view port) {
  if (std::ssize(port) >= kNative.max_port_name)
    return fail(ErrorClass::port, "port_name has {} characters, which MPI_MAX_PORT_NAME has no room for",
                port.size());
  return relations().names.publish(service, std::string(port));
}

inline Error unpublish_name(const char* service, Info* /*info*/, const char* port) {
  return relations().names.unpublish(service, port);
}

inline Error lookup_name(const char* service, Info* /*info*/, char* port) {
  return give_port_name(relations().names.look_up(service), port);
}

}  // namespace shoal::bindings::glue
