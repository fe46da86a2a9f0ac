#include "comm/session.hpp"

#include <strings.h>

namespace shoal {

Communicator* process_set(Process& process, const std::string& name) {
  if (strcasecmp(name.c_str(), kProcessSets[0].data()) == 0) return &process.world();
  return strcasecmp(name.c_str(), kProcessSets[1].data()) == 0 ? &process.self() : nullptr;
}

Error Session::check_hints(const Info* hints) {
  const std::string* wanted = hints ? hints->find("thread_level") : nullptr;
  if (!wanted) return {};
  for (const ThreadLevel level :
       {ThreadLevel::single, ThreadLevel::funneled, ThreadLevel::serialized, ThreadLevel::multiple})
    if (*wanted == name_of(level)) return {};
  return fail(ErrorClass::info_value, "thread_level = \"{}\" is not the name of an MPI_THREAD_ constant",
              *wanted);
}

Ref<Info> Session::info() const {
  auto info = make_ref<Info>();
  info->set("thread_level", name_of(kThreadLevel));
  info->set("mpi_memory_alloc_kinds", kMemoryKinds);
  return info;
}

Result<Ref<Group>> Session::group_of(const std::string& set) {
  const Communicator* members = process_set(process_, set);
  if (!members)
    return fail(ErrorClass::arg, "pset_name = \"{}\" is neither {} nor {}", set, kProcessSets[0],
                kProcessSets[1]);
  auto group = make_ref<Group>(members->roster.members, process_.rank());
  group->session = this;
  return group;
}

Error Session::set_error_handler(ErrorHandler& handler) {
  SHOAL_TRY(handler.check_suits(Target::session));
  error_handler_ = &handler;
  return {};
}

Error Session::finalize() {
  if (auto space = send_buffer.detach(); !space.ok()) return space.take_error();
  process_.end_use();
  return {};
}

}  // namespace shoal
