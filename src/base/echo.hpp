// An *echo* is an error that a rank gets only because another rank has failed, and that does not say why. Its
// text holds these words. Only a job's first failure is shown, so an echo waits before it ends the job.
#pragma once

#include <string_view>

namespace shoal {

inline constexpr std::string_view kEcho = "which reports the cause";

}  // namespace shoal
