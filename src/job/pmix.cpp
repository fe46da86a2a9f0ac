// A client of PMIx, which Open MPI's launchers and `srun --mpi=pmix` serve. The machine's own library is
// loaded on demand. The few types and numbers here are fixed by the PMIx standard's ABI.
#include <dlfcn.h>

#include <cstdlib>

#include "job/foreign.hpp"

namespace shoal::job {
namespace {

struct Proc {
  char space[256];
  std::uint32_t rank;
};

struct Value {
  enum Type : std::uint16_t { kBool = 1, kString = 3, kUint32 = 14 };
  Type type;
  union {
    char* string;
    bool flag;
    std::uint32_t number;
    char largest[24];
  };
};

struct Info {
  char key[512];
  std::uint32_t flags;
  Value value;
};
static_assert(sizeof(Proc) == 260 && sizeof(Value) == 32 && sizeof(Info) == 552);

constexpr std::uint32_t kWholeJob = UINT32_MAX - 1;
constexpr std::uint8_t kGlobalScope = 3;
constexpr Info kCollect{"pmix.collect", 0, {.type = Value::kBool, .flag = true}};
constexpr const Info* kNoInfo = nullptr;
constexpr const Proc* kAll = nullptr;
constexpr std::size_t kNone = 0;

class Pmix final : public Launcher {
 public:
  explicit Pmix(void* library) : library_(library) {}

  Error start() {
    SHOAL_TRY(call("PMIx_Init", &self_, kNoInfo, kNone));
    rank = static_cast<int>(self_.rank);
    SHOAL_LET(ranks, fetch(kWholeJob, "pmix.job.size", Value::kUint32));
    size = static_cast<int>(ranks.number);
    if (auto program = fetch(self_.rank, "pmix.appnum", Value::kUint32); program.ok())
      appnum = static_cast<int>(program->number);
    return {};
  }

  Error put(const std::string& key, const std::string& value) override {
    Value wrapped{.type = Value::kString, .string = const_cast<char*>(value.c_str())};
    SHOAL_TRY(call("PMIx_Put", kGlobalScope, key.c_str(), &wrapped));
    SHOAL_TRY(call("PMIx_Commit"));
    return fence();
  }

  Result<std::string> get(const std::string& key) override {
    SHOAL_TRY(fence());
    SHOAL_LET(value, fetch(0, key.c_str(), Value::kString));
    std::string copy = value.string;
    std::free(value.string);
    return copy;
  }

  void finalize() override { (void)call("PMIx_Finalize", kNoInfo, kNone); }
  void abort(int status) override { (void)call("PMIx_Abort", status, "", kAll, kNone); }

 private:
  template <class... Arguments>
  Error call(const char* name, Arguments... arguments) const {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, name));
    if (!function) return fail(ErrorClass::other, "libpmix has no {}", name);
    const int status = function(arguments...);
    return status == 0 ? Error() : fail(ErrorClass::other, "{} failed with status {}", name, status);
  }

  Error fence() const { return call("PMIx_Fence", kAll, kNone, &kCollect, std::size_t{1}); }

  Result<Value> fetch(std::uint32_t of, const char* key, Value::Type type) const {
    Proc owner = self_;
    owner.rank = of;
    Value* found = nullptr;
    SHOAL_TRY(call("PMIx_Get", &owner, key, kNoInfo, kNone, &found));
    const Value value = *found;
    std::free(found);
    if (value.type != type) return fail(ErrorClass::other, "PMIx gave {} an unexpected type", key);
    return value;
  }

  void* library_;
  Proc self_{};
};

}  // namespace

Result<std::unique_ptr<Launcher>> connect_by_pmix() {
  // Its plug-ins take their symbols from the global scope.
  void* library = dlopen("libpmix.so.2", RTLD_NOW | RTLD_GLOBAL);
  if (!library) return fail(ErrorClass::other, "its client library cannot be loaded: {}", dlerror());
  auto pmix = std::make_unique<Pmix>(library);
  SHOAL_TRY(pmix->start());
  return std::unique_ptr<Launcher>(std::move(pmix));
}

}  // namespace shoal::job
