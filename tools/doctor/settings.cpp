#include "doctor/settings.hpp"

#include <algorithm>

#include "base/settings.hpp"
#include "job/system.hpp"
#include "launcher/flags.hpp"

namespace shoal::doctor {
namespace {

// Each of these is a list of the beginnings of names.
constexpr std::string_view kRelevant =
    "SHOAL_ UCX_ FI_ LD_LIBRARY_PATH LD_PRELOAD LD_AUDIT OMP_NUM_THREADS OMP_PLACES OMP_PROC_BIND "
    "CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER CUDA_LAUNCH_BLOCKING CUDA_MODULE_LOADING CUDA_MPS_";
constexpr std::string_view kForeign = "MV2_ MVP_ OMPI_MCA_ I_MPI_ MPIR_CVAR_ MPICH_";
// Launchers set these, and programs read them.
constexpr std::string_view kIdentity = "MV2_COMM_WORLD_";

// The last that fits a name counts.
constexpr std::pair<std::string_view, const char*> kCounterparts[] = {
    {"MV2_USE_CUDA MV2_USE_GPUDIRECT MV2_CUDA MVP_ENABLE_GPU OMPI_MCA_opal_cuda I_MPI_OFFLOAD MPICH_GPU "
     "MPIR_CVAR_ENABLE_GPU",
     "GPU buffers need no switch."},
    {"MV2_CPU_ MV2_ENABLE_AFFINITY OMPI_MCA_hwloc OMPI_MCA_rmaps I_MPI_PIN", "See --bind-to and --map-by."},
    {"MV2_IBA_ OMPI_MCA_pml OMPI_MCA_btl OMPI_MCA_mtl I_MPI_FABRICS I_MPI_OFI",
     "Use --net, UCX_NET_DEVICES or FI_PROVIDER to choose the network."},
    {"OMPI_MCA_btl_vader OMPI_MCA_btl_sm I_MPI_SHM MV2_SMP_", "Shared memory needs no settings."}};

bool is_among(std::string_view name, std::string_view beginnings) {
  const auto list = job::split(beginnings, ' ');
  return std::any_of(list.begin(), list.end(),
                     [&](std::string_view start) { return name.starts_with(start); });
}

std::string_view nearest_setting(std::string_view name) {
  return std::min_element(settings::kSettings.begin(), settings::kSettings.end(),
                          [&](auto& a, auto& b) {
                            return settings::edit_distance(name, a.name) <
                                   settings::edit_distance(name, b.name);
                          })
      ->name;
}

bool is_secret(std::string_view name) {
  const auto words = job::split(name, '_');
  return name == settings::kJob.name || name == settings::kParent.name ||
         std::any_of(words.begin(), words.end(),
                     [](std::string_view word) { return is_among(word, "KEY UUID TOKEN SECRET PASSW"); });
}

}  // namespace

launcher::Environment settings_in(const launcher::Environment& environment) {
  launcher::Environment chosen;
  for (const auto& [name, value] : environment) {
    // A name of Shoal's that is no setting may belong to something else altogether.
    const bool unknown = name.starts_with("SHOAL_") && name != nearest_setting(name);
    if (is_among(name, kRelevant)) chosen[name] = unknown || is_secret(name) ? "(withheld)" : value;
  }
  return chosen;
}

void examine_settings(const launcher::Environment& environment, Findings& findings) {
  for (const auto& [name, value] : settings_in(environment)) {
    if (name.starts_with("SHOAL_") && name != nearest_setting(name))
      findings.warn("settings", name + " is not a setting, and has no effect",
                    text("Did you mean {}?", nearest_setting(name)));
    else
      findings.fact("settings", text("{}={}", name, value));
    if (name == settings::kStrict.name && settings::Setting::is_on(value))
      findings.note("settings", name + " makes every job much slower");
    if (name == settings::kSubstitute.name && !value.empty())
      if (auto how = launcher::parse_substitution(value); !how.ok())
        findings.warn("settings", text("{}: {}", name, how.take_error().message()));
  }

  std::map<std::string, std::vector<std::string>> idle;  // by what to use instead
  for (const auto& [name, value] : environment) {
    if (!is_among(name, kForeign) || name.starts_with(kIdentity)) continue;
    const char* cure = "";
    for (const auto& [beginnings, counterpart] : kCounterparts)
      if (is_among(name, beginnings)) cure = counterpart;
    idle[cure].push_back(name);
  }
  for (const auto& [cure, names] : idle)
    findings.note("settings", "for another MPI, and without effect under Shoal: " + list_some(names, 32),
                  cure);
}

}  // namespace shoal::doctor
