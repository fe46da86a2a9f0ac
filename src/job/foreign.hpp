// Other launchers. Shoal joins those that speak PMI-1 or PMIx, and recognises the rest: each of their
// processes would otherwise run as rank 0 of a job of its own, and compute something other than what was
// asked for.
#pragma once

#include <array>

#include "job/job.hpp"

namespace shoal::job {

// A connection to the launcher that started this process. Every rank makes one put() or one get().
class Launcher : public Store {
 public:
  int rank = 0;
  int size = 1;
  int appnum = 0;

  // The last call, after which the launcher lets the process exit.
  virtual void finalize() = 0;
  // Asks it to end the job with this exit status.
  virtual void abort(int status) = 0;
};

Result<std::unique_ptr<Launcher>> connect_by_pmi();
Result<std::unique_ptr<Launcher>> connect_by_pmix();

struct ForeignLauncher {
  const char* name;
  const char* marker;  // a variable that only this launcher sets
  const char* size;    // the variable that holds its number of processes, if it says
  Result<std::unique_ptr<Launcher>> (*connect)() = nullptr;
};

// Shoal's launcher removes the markers from its ranks' environment. So one that is present shows that the
// other launcher is the nearer of the two.
inline constexpr std::array<ForeignLauncher, 7> kForeignLaunchers{{
    {"a PMI launcher", "PMI_FD", "PMI_SIZE", connect_by_pmi},
    {"a PMIx launcher", "PMIX_RANK", "OMPI_COMM_WORLD_SIZE", connect_by_pmix},
    {"srun", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_NUM_TASKS"},
    {"Flux", "FLUX_JOB_SIZE", "FLUX_JOB_SIZE"},
    {"another MPI's launcher", "PMI_PORT", "PMI_SIZE"},
    {"MVAPICH's launcher", "MPIRUN_RSH_LAUNCH", "MV2_COMM_WORLD_SIZE"},
    {"torchrun", "TORCHELASTIC_RUN_ID", "WORLD_SIZE"},
}};

// Shoal's launcher sets these too, so they betray another only where there is no SHOAL_JOB.
inline constexpr std::array kSizeVariables{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE"};

// The value of SHOAL_JOB for the subprocesses of a rank that another launcher started.
inline constexpr const char* kNoJob = "none";

// The launcher that started this process as one of several; null if there is none but Shoal's. Fails, with
// the command to use, if it cannot be joined. Its markers are removed, so that a subprocess is a job of its
// own.
Result<std::unique_ptr<Launcher>> find_foreign_launcher();

}  // namespace shoal::job
