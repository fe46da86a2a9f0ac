// Runs Shoal's kernels from their own source, one thread after another and from the last to the first, after
// checking that every range they are given is memory that the GPU could reach.
#include <atomic>

#include "gpu/kernel_threads.hpp"
#include "machine.hpp"

namespace cuda_double {
namespace {

using namespace shoal::gpu;

struct Grid {
  int parts;
  std::int64_t threads;  // of each part
};

using Work = std::function<void()>;
using Kernel = Work(const void* arguments, Grid grid);

void translate(Address& address, std::int64_t bytes) {
  std::byte* storage = Access()->reach(address, bytes);
  if (!storage) misuse("a kernel was given an illegal address");
  address = reinterpret_cast<Address>(storage);
}

void check_duration(std::int64_t bytes) {
  if (bytes > std::int64_t{kDeviceBytes} / 50) misuse("a kernel ran into the launch time-out");
}

template <class Arguments>
Work run(Arguments arguments, Grid grid, void (*body)(const Arguments&, kernel::Thread)) {
  translate(arguments.signal.words, arguments.signal.writers * sizeof(std::uint64_t));
  return [=] {
    for (int part = grid.parts - 1; part >= 0; --part)
      for (std::int64_t index = grid.threads - 1; index >= 0; --index)
        body(arguments, {part, index, grid.threads});
    std::atomic_thread_fence(std::memory_order_release);
    for (unsigned writer = 0; writer < arguments.signal.writers; ++writer)
      kernel::announce(arguments.signal, writer);
  };
}

template <int kCapacity>
Work copy(const void* given, Grid grid) {
  auto arguments = *static_cast<const CopyArguments<kCapacity>*>(given);
  if (grid.parts > kCapacity) misuse("more copies than the kernel has room for");
  std::int64_t total = 0;
  for (int i = 0; i < grid.parts; ++i) {
    check_duration(total += arguments.copies[i].bytes);
    translate(arguments.copies[i].to, arguments.copies[i].bytes);
    translate(arguments.copies[i].from, arguments.copies[i].bytes);
  }
  return run(arguments, grid, kernel::copy<kCapacity>);
}

Work fold(const void* given, Grid grid) {
  auto arguments = *static_cast<const FoldArguments*>(given);
  check_duration(arguments.bytes * arguments.input_count);
  for (int i = 0; i < arguments.input_count; ++i) translate(arguments.inputs[i], arguments.bytes);
  for (int i = 0; i < arguments.output_count; ++i) {
    const std::int64_t segment = arguments.ends[i] - (i == 0 ? 0 : arguments.ends[i - 1]);
    if (arguments.outputs[i] != 0)
      translate(arguments.outputs[i], arguments.spread == Spread::segments ? segment : arguments.bytes);
  }
  return run(arguments, grid, kernel::fold);
}

// Of the buffer, only the first byte is checked.
Work pack(const void* given, Grid grid) {
  auto arguments = *static_cast<const PackArguments*>(given);
  check_duration(arguments.bytes);
  if (!arguments.unpack && arguments.bytes > 0 && Access()->on_host(arguments.packed))
    ++Access()->counts["staged copies"];
  translate(arguments.first, 1);
  translate(arguments.packed, arguments.bytes);
  if (arguments.nodes != 0) {
    const Address distance = arguments.tables - arguments.nodes;
    translate(arguments.nodes, 1);
    arguments.tables = arguments.nodes + distance;
  }
  return run(arguments, grid, kernel::pack);
}

}  // namespace

DRIVER cuModuleLoadData(void** module, const void* image) {
  if (!current_context()) return kInvalidContext;
  if (*static_cast<const std::uint32_t*>(image) != 0xba55ed50) misuse("the image is no fat binary");
  if (refuses("any-image")) misuse("a build without kernels has loaded some");
  if (refuses("kernels")) return kNoBinary;
  *module = current_context();
  return kSuccess;
}

DRIVER cuModuleUnload(void* /*module*/) { return kSuccess; }

DRIVER cuModuleGetFunction(Kernel** function, void* /*module*/, const char* name) {
  const std::map<std::string_view, Kernel*> kernels{{"shoal_copy_few", copy<kFewCopies>},
                                                    {"shoal_copy_many", copy<kManyCopies>},
                                                    {"shoal_fold", fold},
                                                    {"shoal_pack", pack}};
  if (!kernels.contains(name)) return kInvalidValue;
  *function = kernels.at(name);
  return kSuccess;
}

DRIVER cuLaunchKernel(Kernel* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                      unsigned block_y, unsigned block_z, unsigned /*shared*/, Stream* stream,
                      void** arguments, void** /*extra*/) {
  if (!(stream = resolve(stream))) return kInvalidContext;
  if (grid_x == 0 || grid_y == 0 || grid_y > 65535 || grid_z * block_y * block_z != 1 ||
      block_x != kBlockThreads)
    return kInvalidValue;
  if (Access()->fails("cuLaunchKernel")) return kOutOfMemory;
  ++Access()->counts["launches"];
  stream->enqueue(function(arguments[0], {static_cast<int>(grid_x), std::int64_t{grid_y} * block_x}));
  return kSuccess;
}

}  // namespace cuda_double
