// What a rank that spawns a job says to that job's launcher, `shoal spawn`, which it starts.
//
// The words are those of `shoal run`, except that kLiteral precedes each program and each of its arguments,
// so that none is taken for a flag or a ":". Standard input is a socket that keeps message boundaries:
//
//   1. The launcher says that it runs. Unless the rank's own launcher has adopted it, it attaches a
//      *leash*, a socket that kills it if the rank lets go, and that it closes as it ends.
//   2. The rank sends a message once the new job has met it, and hangs up either way.
//   3. If the job ends first, the launcher sends the reason, as text.
//
// SHOAL_PARENT, which the new ranks inherit, is "FAMILY SLOT PORT". The family names the first job. The new
// ranks take that job's slots up to SLOT, round and round, unless hints say otherwise.
#pragma once

namespace shoal::job {

inline constexpr char kLiteral = '+';
inline constexpr const char* kUniverseSize = "MPIEXEC_UNIVERSE_SIZE";

}  // namespace shoal::job
