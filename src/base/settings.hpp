// Every SHOAL_* environment variable, declared once. `shoal help` and the check for misspelt names both
// read kSettings, so a new setting is a constant here and an entry in that list.
#pragma once

#include <array>
#include <string>
#include <string_view>

namespace shoal::settings {

struct Setting {
  const char* name;
  const char* help;

  // Empty when the variable is not set.
  std::string_view value() const;
  bool on() const { return is_on(value()); }

  static bool is_on(std::string_view value) { return !value.empty() && value != "0"; }
};

inline constexpr Setting kSubstitute{"SHOAL_SUBSTITUTE", "the default for --substitute"};
inline constexpr Setting kCc{"SHOAL_CC", "the compiler that mpicc runs (default: cc)"};
inline constexpr Setting kCxx{"SHOAL_CXX", "the compiler that mpicxx runs (default: c++)"};
inline constexpr Setting kFc{"SHOAL_FC", "the compiler that mpifort runs (default: gfortran)"};
inline constexpr Setting kNet{"SHOAL_NET", "the default for --net: ucx or ofi"};
inline constexpr Setting kStrict{"SHOAL_STRICT", "1 is the same as --strict"};
inline constexpr Setting kLetHang{"SHOAL_LET_HANG", "1 leaves a deadlocked job running, for a debugger"};
inline constexpr Setting kProfile{"SHOAL_PROFILE", "set by the launcher: what --profile and --trace record"};
inline constexpr Setting kJob{"SHOAL_JOB", "set by the launcher: how a rank finds its job"};
inline constexpr Setting kParent{"SHOAL_PARENT", "set by MPI_Comm_spawn: how a rank finds its parents"};
inline constexpr Setting kHosts{"SHOAL_HOSTS", "set by the launcher: where spawned jobs run"};

inline constexpr std::array kSettings{kSubstitute, kCc,      kCxx, kFc,     kNet,  kStrict,
                                      kLetHang,    kProfile, kJob, kParent, kHosts};

// Names each SHOAL_* variable that is no setting on standard error, with the nearest one that is.
void report_misspelt();

// How many characters must be added, dropped or replaced to turn one name into the other.
int edit_distance(std::string_view from, std::string_view to);

}  // namespace shoal::settings
