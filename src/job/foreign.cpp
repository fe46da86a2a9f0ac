#include "job/foreign.hpp"

#include <cerrno>
#include <cstdlib>

#include "base/settings.hpp"
#include "job/system.hpp"

namespace shoal::job {
namespace {

Error refuse_if_present(const ForeignLauncher& launcher) {
  const char* marker = std::getenv(launcher.marker);
  if (!marker) return {};
  const char* size = std::getenv(launcher.size);
  if (!size) size = std::getenv("SLURM_STEP_NUM_TASKS");
  if (size && parse_natural(size) == 1) return {};
  return fail(ErrorClass::other,
              "this process was started by {} ({}={}), whose jobs Shoal cannot join. Use: shoal run -n {} {}",
              launcher.name, launcher.marker, marker, size ? size : "N", program_invocation_name);
}

}  // namespace

Error refuse_foreign_launcher() {
  for (const ForeignLauncher& launcher : kForeignLaunchers) SHOAL_TRY(refuse_if_present(launcher));
  if (!settings::kJob.value().empty()) return {};
  for (const char* size : kSizeVariables)
    SHOAL_TRY(refuse_if_present({"another MPI's launcher", size, size}));
  return {};
}

}  // namespace shoal::job
