// Tells GPU memory from host memory. It is asked about every buffer of every call, so it settles most of
// them with a few comparisons. The program may load CUDA at any time, and no answer about an address is
// remembered, because the address may be freed and come back as the other kind.
#pragma once

#include "datatype/buffer.hpp"
#include "gpu/driver.hpp"

struct link_map;
extern "C" void* __curbrk;  // NOLINT(bugprone-reserved-identifier): glibc's end of the heap

namespace shoal::gpu {

using cuda::Address;

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }

// An address at which the buffer has data, if it has any.
inline Address address_of(const Buffer& buffer) {
  return address_of(buffer.data) + (buffer.layout ? buffer.layout->true_lb() : 0);
}

// What the driver knows about the memory at an address.
struct Allocation {
  std::uint64_t id = 0;  // never reused in this process; 0 for memory that is unknown to CUDA
  Address base = 0;
  std::size_t bytes = 0;
  cuda::Context context = nullptr;  // null for pools and the virtual memory API
  int ordinal = 0;
  unsigned type = 0;
  unsigned exportable = 0;

  bool contains(Address first, Bytes length) const { return first >= base && first - base + length <= bytes; }
};

class Locator {
 public:
  Locator();
  Locator(const Locator&) = delete;

  // True only if the process is certain not to have loaded CUDA. One load.
  bool without_driver() const { return *next_object_ == nullptr; }

  // Whether the buffer is in GPU memory. Managed memory counts as such, and pinned memory does not.
  bool holds(const Buffer& buffer) {
    if (without_driver() || buffer.bytes == 0) return false;
    const Address address = address_of(buffer);
    if ((address >= program_ && address < address_of(__curbrk)) || address - stack_ < stack_bytes_)
      return false;
    return ask(address);
  }

  // Null until the program has loaded one.
  const cuda::Driver* driver() { return driver_ ? driver_.get() : look_for_driver(); }

  // There must be a driver.
  Allocation allocation_at(Address address) const;
  std::uint64_t id_at(Address address) const;

 private:
  bool ask(Address address);
  const cuda::Driver* look_for_driver();

  // Where the loader will link the next object that it loads, if that is known, and else a non-null link.
  link_map* const* next_object_ = &unknown_link_;
  Address program_;  // from here to the break lie only the program's image and its heap
  Address stack_;
  Address stack_bytes_;
  std::unique_ptr<cuda::Driver> driver_;
  unsigned long long loads_ = 0;  // the loader's count when the objects were last searched
  link_map* const unknown_link_ = reinterpret_cast<link_map*>(this);
};

}  // namespace shoal::gpu
