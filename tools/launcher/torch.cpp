#include "launcher/torch.hpp"

#include <cstdlib>

#include "launcher/contact.hpp"
#include "launcher/hosts.hpp"

namespace shoal::launcher {
namespace {

constexpr int kUsualPort = 29500;
constexpr int kPortsForSteps = 3000;  // up to where the kernel begins to choose its own

int number_in(const char* variable, int otherwise) {
  const char* value = std::getenv(variable);
  return job::parse_natural(value ? value : "").value_or(otherwise);
}

Error translate_slurm(Environment& environment) {
  std::vector<Slots> hosts;
  SHOAL_TRY(
      read_slurm_hosts(environment["SLURM_STEP_NODELIST"], environment["SLURM_STEP_TASKS_PER_NODE"], hosts));
  const int node = std::min(number_in("SLURM_NODEID", 0), static_cast<int>(hosts.size()) - 1);
  identify_to_torch(environment, {number_in("SLURM_PROCID", 0), number_in("SLURM_STEP_NUM_TASKS", 1),
                                  number_in("SLURM_LOCALID", 0), hosts[node].count, node});
  environment.emplace("MASTER_ADDR", hosts.front().host);
  // Steps that share a node must not share a port.
  const long step = 31L * number_in("SLURM_JOB_ID", 0) + number_in("SLURM_STEP_ID", 0);
  environment.emplace("MASTER_PORT", std::to_string(kUsualPort + step % kPortsForSteps));
  return {};
}

}  // namespace

void identify_to_torch(Environment& environment, const Seat& seat) {
  environment["RANK"] = std::to_string(seat.rank);
  environment["WORLD_SIZE"] = std::to_string(seat.size);
  environment["LOCAL_RANK"] = std::to_string(seat.local_rank);
  environment["LOCAL_WORLD_SIZE"] = std::to_string(seat.local_size);
  if (seat.node >= 0) environment["GROUP_RANK"] = std::to_string(seat.node);
}

Error choose_torch_master(Plan& plan, std::string_view host) {
  if (!plan.torch_variables) return {};
  if (!std::getenv("MASTER_ADDR")) plan.environment.emplace("MASTER_ADDR", host);
  if (std::getenv("MASTER_PORT")) return {};
  SHOAL_LET(door, open_door(""));
  plan.environment.emplace("MASTER_PORT", std::to_string(door.contact.port));
  return {};
}

Error translate_for_torch(Environment& environment) {
  // Open MPI and Hydra may have used srun to start themselves, so their variables come first.
  const bool open_mpi = environment.contains("OMPI_COMM_WORLD_LOCAL_SIZE");
  if (!open_mpi && !environment.contains("MPI_LOCALNRANKS") && environment.contains("SLURM_STEP_NUM_TASKS"))
    return translate_slurm(environment);
  Seat seat{number_in(open_mpi ? "OMPI_COMM_WORLD_RANK" : "PMI_RANK", 0),
            number_in(open_mpi ? "OMPI_COMM_WORLD_SIZE" : "PMI_SIZE", 1),
            number_in(open_mpi ? "OMPI_COMM_WORLD_LOCAL_RANK" : "MPI_LOCALRANKID", 0),
            number_in(open_mpi ? "OMPI_COMM_WORLD_LOCAL_SIZE" : "MPI_LOCALNRANKS", 1), 0};
  if (seat.local_size != seat.size) {
    seat.node = -1;
    if (!environment.contains("MASTER_ADDR"))
      return bad_usage(
          "this launcher does not say where rank 0 runs. Set MASTER_ADDR, or use: shoal run --torch-env");
  }
  identify_to_torch(environment, seat);
  environment.emplace("MASTER_ADDR", "127.0.0.1");
  environment.emplace("MASTER_PORT", std::to_string(kUsualPort));
  return {};
}

}  // namespace shoal::launcher
