#include "doctor/gpus.hpp"

#include <array>
#include <cstdlib>
#include <filesystem>

#include "doctor/trial.hpp"
#include "gpu/driver.hpp"
#include "launcher/gpus.hpp"
#include "launcher/words.hpp"
#include "net/library.hpp"

namespace shoal::doctor {
namespace {

constexpr const char* kDriver = "libcuda.so.1";
enum Attribute { kTimeOut = 17, kComputeMode = 20, kMajor = 75, kMinor = 76 };
enum Mode { kProhibited = 2, kExclusive = 3 };
enum Failure { kStub = 34, kNoDevice = 100, kNotReady = 802, kMismatch = 803, kNoCompatibility = 804 };

// What only the doctor asks of the driver.
struct Inquiries {
  net::Library library{kDriver};
  int (*init)(unsigned) = library.find<int(unsigned)>("cuInit");
  int (*version)(int*) = library.find<int(int*)>("cuDriverGetVersion");
  int (*name)(char*, int, int) = library.find<int(char*, int, int)>("cuDeviceGetName");
  int (*address)(char*, int, int) = library.find<int(char*, int, int)>("cuDeviceGetPCIBusId");
  int (*attribute)(int*, int, int) = library.find<int(int*, int, int)>("cuDeviceGetAttribute");
  int (*reaches)(int*, int, int) = library.find<int(int*, int, int)>("cuDeviceCanAccessPeer");
};

void explain_failure(int code, const std::string& path, Findings& findings) {
  const char* visible = std::getenv(launcher::kVisibleGpus);
  if (code == kStub || path.find("/stubs/") != std::string::npos) {
    warn_of_stub(path, findings);
  } else if (code == kNoDevice && visible) {
    findings.note("GPUs", text("{}={} leaves no GPU to be seen", launcher::kVisibleGpus, visible),
                  "Unset it, or ask the batch system for a GPU.");
  } else if (code == kNoDevice) {
    findings.fact("GPUs", text("none, though there is a driver, {}", path));
  } else if (code == kMismatch || code == kNoCompatibility) {
    findings.warn("GPUs", text("{} does not match the driver in the kernel", path),
                  "After an update, reboot. In a container, use the host's library and not the image's.");
  } else {
    findings.warn("GPUs", text("{} does not start: cuInit gives CUDA error {}", path, code),
                  code == kNotReady ? "Start nvidia-fabricmanager." : "See what nvidia-smi and dmesg say.");
  }
}

// Returns its compute capability.
int examine_card(const Inquiries& ask, const cuda::Driver& driver, int card, int count, Findings& findings) {
  const auto attribute = [&](Attribute which) {
    int value = 0;
    ask.attribute(&value, which, card);
    return value;
  };
  std::array<char, 256> name{}, address{};
  std::size_t bytes = 0;
  ask.name(name.data(), name.size() - 1, card);
  ask.address(address.data(), address.size() - 1, card);
  driver.device_memory(&bytes, card);
  const int capability = attribute(kMajor) * 10 + attribute(kMinor);
  const launcher::CpuSet near = launcher::cpus_near(launcher::lower_case(address.data()));
  std::vector<int> reached, others;
  for (int peer = 0, can = 0; peer < count; ++peer)
    if (peer != card) (ask.reaches(&can, card, peer) == 0 && can ? reached : others).push_back(peer);
  findings.fact("GPUs",
                text("{}: {}, sm_{}, {}, at {}{}{}", card, name.data(), capability, size_in_words(bytes),
                     address.data(), near.empty() ? "" : ", near CPUs " + launcher::format_ranges(near),
                     reached.empty() ? "" : ", reaches GPU " + launcher::format_ranges(reached)));
  if (!others.empty())
    findings.note("GPUs",
                  text("GPU {} cannot reach the memory of GPU {}, so their data goes through the host", card,
                       launcher::format_ranges(others)),
                  "Where there is a choice, give a job GPUs that reach each other, with --gpus.");
  if (attribute(kTimeOut))
    findings.warn(
        "GPUs", text("GPU {} has a kernel time-out: a long kernel fails with 'the launch timed out'", card),
        "Shoal's are short, but the program's may not be. Take the display off this GPU, or use another.");
  if (attribute(kComputeMode) == kProhibited)
    findings.warn("GPUs", text("GPU {} admits no process", card),
                  "As root: nvidia-smi --compute-mode=DEFAULT");
  if (attribute(kComputeMode) == kExclusive)
    findings.note("GPUs", text("GPU {} admits one process at a time", card),
                  "For ranks to share it, start MPS, or as root: nvidia-smi --compute-mode=DEFAULT");
  return capability;
}

Cards ask_driver(Findings& findings) {
  const Inquiries ask;
  if (!ask.init) {
    const std::string cause(ask.library.check().message());
    if (access("/dev/nvidiactl", F_OK) == 0 || !cause.ends_with("No such file or directory"))
      findings.warn("GPUs", "the CUDA driver cannot be loaded: " + cause,
                    "Install NVIDIA's driver. Start a container with docker --gpus all or apptainer --nv.");
    else
      findings.fact("GPUs", "none; there is no CUDA driver");
    return {};
  }
  Dl_info file{};
  dladdr(reinterpret_cast<void*>(ask.init), &file);
  const std::string path = std::filesystem::canonical(file.dli_fname);
  if (const int code = ask.init(0); code != 0) {
    explain_failure(code, path, findings);
    return {};
  }
  const auto driver = cuda::Driver::find();
  if (!driver || ask.library.check()) {
    findings.warn("GPUs", text("{} is older than R470, so Shoal takes GPU memory for the host's", path),
                  "Update the driver.");
    return {};
  }
  Cards cards;
  int count = 0;
  ask.version(&cards.cuda);
  driver->device_count(&count);
  findings.fact("GPUs", text("driver {}, for CUDA {}", path, cuda_version(cards.cuda)));
  for (int card = 0; card < count; ++card)
    cards.capabilities.insert(examine_card(ask, *driver, card, count, findings));
  return cards;
}

}  // namespace

Cards examine_gpus(Findings& findings) {
  const std::string answer =
      try_apart("GPUs", findings, [](Findings& own) { return encode(ask_driver(own)); });
  return decode<Cards>(answer).value_or(Cards());
}

void warn_of_stub(const std::string& path, Findings& findings) {
  findings.warn("GPUs",
                text("{} is the CUDA toolkit's stub, which is only for linking and finds no GPU", path),
                "Take its directory out of LD_LIBRARY_PATH and the program's RPATH.");
}

}  // namespace shoal::doctor
