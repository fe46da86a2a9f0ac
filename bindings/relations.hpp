// The library's state for dynamic processes, which exists from the first use of MPI on.
#pragma once

#include <unistd.h>

#include "dynamic/names.hpp"
#include "dynamic/ports.hpp"
#include "dynamic/spawner.hpp"

namespace shoal::bindings {

struct Relations {
  Relations(job::Job& job, const dynamic::Origin& origin) : names(job, origin.family), spawner(origin) {}

  dynamic::Ports ports;
  dynamic::Names names;
  dynamic::Spawner spawner;
  Ref<Communicator> parent;  // null if the job was not spawned
  pid_t owner = getpid();    // a forked process must leave all this alone
};
Relations& relations();

// At the first use of MPI. In a spawned job it waits for all ranks, and for the parents.
Error meet_parent();
void withdraw_ports_and_names();

}  // namespace shoal::bindings
