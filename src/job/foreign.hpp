// Recognises launchers that Shoal cannot join. Each of their processes would otherwise run as rank 0 of a job
// of its own, and compute something other than what was asked for.
#pragma once

#include <array>

#include "base/error.hpp"

namespace shoal::job {

struct ForeignLauncher {
  const char* name;
  const char* marker;  // a variable that only this launcher sets
  const char* size;    // the variable that holds its number of processes, if it says
};

// Shoal's launcher removes the markers from its ranks' environment. So one that is present shows that the
// other launcher is the nearer of the two.
inline constexpr std::array<ForeignLauncher, 7> kForeignLaunchers{{
    {"srun", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_NUM_TASKS"},
    {"Flux", "FLUX_JOB_SIZE", "FLUX_JOB_SIZE"},
    {"another MPI's launcher", "PMI_FD", "PMI_SIZE"},
    {"another MPI's launcher", "PMI_PORT", "PMI_SIZE"},
    {"another MPI's launcher", "PMIX_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"MVAPICH's launcher", "MPIRUN_RSH_LAUNCH", "MV2_COMM_WORLD_SIZE"},
    {"torchrun", "TORCHELASTIC_RUN_ID", "WORLD_SIZE"},
}};

// Shoal's launcher sets these too, so they betray another only where there is no SHOAL_JOB.
inline constexpr std::array kSizeVariables{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE"};

// Fails, with the command to use, if another launcher may have started this process as one of several.
Error refuse_foreign_launcher();

}  // namespace shoal::job
