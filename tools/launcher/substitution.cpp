#include "launcher/substitution.hpp"

#include <fcntl.h>

#include "audit/elf_names.hpp"
#include "job/installation.hpp"
#include "job/system.hpp"
#include "launcher/words.hpp"

namespace shoal::launcher {
namespace {

// The loader skips a longer entry of LD_AUDIT without a word.
constexpr std::size_t kMaxAuditPath = 254;

// With an auditor the loader sizes static TLS before it has seen the program's libraries; jemalloc needs this
// much.
constexpr std::string_view kTlsTunable = "glibc.rtld.optional_static_tls=";
constexpr int kTlsReserve = 8192;

// Drops the entries that end in `unwanted` from a list, and puts `first` before the rest.
void edit_list(Environment& environment, const char* name, std::string_view unwanted,
               const std::string& first, char separator = ':') {
  Words entries;
  if (!first.empty()) entries.push_back(first);
  const std::string old = environment[name];
  for (const std::string_view entry : job::split(old, separator))
    if (!old.empty() && !entry.ends_with(unwanted)) entries.emplace_back(entry);
  environment[name] = join(entries, {&separator, 1});
  if (entries.empty()) environment.erase(name);
}

// Valgrind reports false errors under an auditor, and ThreadSanitizer's TLS does not fit.
bool breaks_under_audit(const std::string& executable) {
  if (executable.ends_with("/valgrind")) return true;
  const job::Descriptor file(open(executable.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  return audit::any_dynamic_name(
      [&](void* into, std::size_t length, off_t offset) { return pread(file.get(), into, length, offset); },
      DT_NEEDED, [](std::string_view name) { return name.starts_with("libtsan.so"); });
}

// Apptainer takes these variables from its caller's environment, even with --cleanenv or when it is setuid.
// The installation gets a place of its own inside, since its own, such as /usr, may hold the image's files.
void reach_into_containers(Environment& environment, const std::string& prefix, bool audit) {
  const std::string inside = "/.shoal";
  edit_list(environment, "APPTAINER_BIND", text(":{}:ro", inside),
            audit ? text("{}:{}:ro", prefix, inside) : "", ',');
  edit_list(environment, "APPTAINERENV_LD_AUDIT", "/" SHOAL_AUDITOR,
            audit ? inside + "/lib/shoal/" SHOAL_AUDITOR : "");
}

}  // namespace

Error substitute(Environment& environment, Substitution how, const std::string& executable) {
  if (how == Substitution::automatic)
    how = breaks_under_audit(executable) ? Substitution::links : Substitution::audit;
  SHOAL_LET(prefix, job::installation_prefix());
  const std::string directory = prefix + "/lib/shoal";
  const std::string auditor = directory + "/" SHOAL_AUDITOR;
  const bool audit = how == Substitution::audit;
  const bool preload = how == Substitution::openmpi || how == Substitution::mpich;
  const bool links = preload || how == Substitution::links;
  if (how != Substitution::off && directory.find_first_of(preload ? ":; " : ":;") != std::string::npos)
    return bad_usage("the loader would split the path {}; move Shoal to a plainer one", directory);
  if (audit && auditor.size() > kMaxAuditPath)
    return bad_usage("the path {} is too long for the loader; move Shoal or use --substitute links", auditor);

  edit_list(environment, "LD_AUDIT", "/" SHOAL_AUDITOR, audit ? auditor : "");
  edit_list(environment, "LD_LIBRARY_PATH", directory, links ? directory : "");
  for (const std::string ending : {"_fortran.so", ".so"}) {
    const std::string ompi = "/libshoal_ompi" + ending, mpich = "/libshoal_mpich" + ending;
    edit_list(environment, "LD_PRELOAD", ompi, how == Substitution::openmpi ? directory + ompi : "");
    edit_list(environment, "LD_PRELOAD", mpich, how == Substitution::mpich ? directory + mpich : "");
  }
  reach_into_containers(environment, prefix, audit && prefix.find(',') == std::string::npos);
  if (!audit) return {};
  std::string& tunables = environment["GLIBC_TUNABLES"];
  if (tunables.find(kTlsTunable) == std::string::npos)
    tunables += text("{}{}{}", tunables.empty() ? "" : ":", kTlsTunable, kTlsReserve);
  return {};
}

}  // namespace shoal::launcher
