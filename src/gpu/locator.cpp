#include "gpu/locator.hpp"

#include <link.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace shoal::gpu {
namespace {

// The kernel starts the heap less than this far above the program, and puts nothing else in between. When
// the loader is run by hand the two are far apart.
constexpr Address kFarthestHeap = 2048 * kMiB;
// The kernel keeps other mappings at least twice as far from the top of the stack.
constexpr Address kDeepestStack = 64 * kMiB;

unsigned long long count_loads() {
  unsigned long long loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* result) {
        *static_cast<unsigned long long*>(result) = object->dlpi_adds;
        return 1;
      },
      &loads);
  return loads;
}

// dlopen would search the disk for a library that is not loaded.
bool driver_is_loaded() {
  const auto is_driver = [](dl_phdr_info* object, std::size_t, void*) {
    return std::strstr(object->dlpi_name, "libcuda.so") ? 1 : 0;
  };
  return dl_iterate_phdr(is_driver, nullptr) != 0;
}

// The loader's own entry in the list of objects. Neither it nor those before it are ever unloaded.
link_map* loader_entry() {
  link_map* entry = _r_debug.r_map;
  while (entry && entry->l_addr != _r_debug.r_ldbase) entry = entry->l_next;
  return entry;
}

}  // namespace

Locator::Locator() {
  const Address image = getauxval(AT_PHDR);
  const Address heap_end = address_of(sbrk(0));
  program_ = heap_end - image < kFarthestHeap ? image : heap_end;

  rlimit limit{};
  getrlimit(RLIMIT_STACK, &limit);
  stack_bytes_ = std::min<Address>(limit.rlim_cur / 2, kDeepestStack);
  stack_ = getauxval(AT_RANDOM) - stack_bytes_;

  link_map* loader = loader_entry();
  if (!look_for_driver() && loader) next_object_ = &loader->l_next;
}

const cuda::Driver* Locator::look_for_driver() {
  const unsigned long long loads = count_loads();
  if (loads == loads_) return nullptr;
  loads_ = loads;
  if (driver_is_loaded()) driver_ = cuda::Driver::find();
  return driver_.get();
}

bool Locator::ask(Address address) {
  if (!driver()) return false;
  const cuda::Attribute attribute = cuda::Attribute::memory_type;
  unsigned type = 0;
  void* value = &type;
  // This fails before the program has initialised the driver, and then it has no GPU memory.
  return driver_->pointer_attributes(1, &attribute, &value, address) == cuda::Code::success &&
         type == cuda::kDeviceMemory;
}

std::uint64_t Locator::id_at(Address address) const {
  const cuda::Attribute attribute = cuda::Attribute::buffer_id;
  std::uint64_t id = 0;
  void* value = &id;
  return driver_->pointer_attributes(1, &attribute, &value, address) == cuda::Code::success ? id : 0;
}

Allocation Locator::allocation_at(Address address) const {
  using enum cuda::Attribute;
  static constexpr std::array kAttributes{buffer_id,      range_start, range_size, context,
                                          device_ordinal, memory_type, ipc_capable};
  Allocation found;
  std::array<void*, kAttributes.size()> values{&found.id,      &found.base, &found.bytes,     &found.context,
                                               &found.ordinal, &found.type, &found.exportable};
  const cuda::Code code =
      driver_->pointer_attributes(kAttributes.size(), kAttributes.data(), values.data(), address);
  return code == cuda::Code::success && found.type != 0 ? found : Allocation{};
}

}  // namespace shoal::gpu
