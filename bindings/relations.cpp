#include "relations.hpp"

#include "runtime.hpp"

namespace shoal::bindings {
namespace {

Relations* instance;

// Not in MPI_Finalize, which must not wait for a job that has disconnected.
[[gnu::destructor]] void outlive_spawned_jobs() {
  if (instance && instance->owner == getpid() && !runtime.running) instance->spawner.outlive_dependents();
}

}  // namespace

Relations& relations() { return *instance; }

Error meet_parent() {
  const dynamic::Origin origin = dynamic::Origin::of(process().job());
  instance = new Relations(process().job(), origin);
  if (origin.port.empty()) return {};
  const Lock::Guard guard(process().engine.lock);
  NewCommunicator parent = dynamic::connect(origin.port.c_str(), nullptr, 0, process().world());
  if (!parent.ok())
    return fail(ErrorClass::spawn, "cannot meet the processes that spawned this one: {}",
                parent.take_error().message());
  instance->parent = *parent;
  instance->parent->name = "MPI_COMM_PARENT";
  return {};
}

void withdraw_ports_and_names() {
  if (instance->owner != getpid()) return;
  instance->ports.close_all();
  instance->names.unpublish_all();
}

}  // namespace shoal::bindings
