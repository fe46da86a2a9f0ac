#include "job/foreign.hpp"

#include <cerrno>
#include <cstdlib>

#include "base/settings.hpp"
#include "job/system.hpp"

namespace shoal::job {
namespace {

Result<std::unique_ptr<Launcher>> join_if_present(const ForeignLauncher& launcher) {
  const char* marker = std::getenv(launcher.marker);
  const char* size = std::getenv(launcher.size);
  if (!size) size = std::getenv("SLURM_STEP_NUM_TASKS");
  if (!marker || (size && parse_natural(size) == 1)) return std::unique_ptr<Launcher>();

  std::string cause = "whose jobs Shoal cannot join";
  if (launcher.connect) {
    auto connection = launcher.connect();
    if (connection.ok()) return connection;
    cause = text("but {}", connection.take_error().message());
  }
  const bool srun = launcher.name == std::string_view("srun");
  return fail(ErrorClass::other, "this process was started by {} ({}={}), {}. Use: {}shoal run -n {} {}",
              launcher.name, launcher.marker, marker, cause,
              srun ? "srun --mpi=pmi2, srun --mpi=pmix, or " : "", size ? size : "N",
              program_invocation_name);
}

}  // namespace

Result<std::unique_ptr<Launcher>> find_foreign_launcher() {
  for (const ForeignLauncher& launcher : kForeignLaunchers) {
    SHOAL_LET(connection, join_if_present(launcher));
    if (!connection) continue;
    for (const ForeignLauncher& any : kForeignLaunchers) unsetenv(any.marker);
    setenv(settings::kJob.name, kNoJob, 1);
    return std::move(connection);
  }
  if (settings::kJob.value().empty())
    for (const char* size : kSizeVariables)
      SHOAL_TRY(join_if_present({"another MPI's launcher", size, size}).take_error());
  return std::unique_ptr<Launcher>();
}

}  // namespace shoal::job
