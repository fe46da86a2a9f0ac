// Takes all that is left of a resource for as long as it lives, so that it is the library that runs short and
// not the program around it.
#pragma once

#include <cstddef>
#include <vector>

enum class Resource { none, memory, gpu_memory };

class Shortage {
 public:
  // Pieces below `crumb` bytes are left.
  Shortage(Resource resource, std::size_t crumb);
  Shortage(const Shortage&) = delete;
  ~Shortage();

 private:
  Resource resource_;
  void* host_blocks_ = nullptr;  // each begins with the address of the next
  std::vector<void*> gpu_blocks_;
};
