// What one thread of each kernel does. Threads share nothing and wait for nothing, so the same code also
// runs on the host, thread after thread, where tests have no GPU.
#pragma once

#include "datatype/scalar_ops.hpp"
#include "gpu/kernel_arguments.hpp"

#ifdef __CUDACC__
#define SHOAL_KERNEL_INLINE __device__ __forceinline__
#define SHOAL_KERNEL_OUTLINE __device__ __noinline__
#define SHOAL_UNROLL _Pragma("unroll")
#define SHOAL_KEEP_LOOP _Pragma("unroll 1")
#else
#define SHOAL_KERNEL_INLINE inline
#define SHOAL_KERNEL_OUTLINE inline
#define SHOAL_UNROLL
#define SHOAL_KEEP_LOOP
#endif

namespace shoal::gpu::kernel {

// A thread's place among those that work on one copy or segment.
struct Thread {
  int part;  // which copy or segment
  std::int64_t index;
  std::int64_t count;
};

struct alignas(kVectorBytes) Vector {
  std::uint32_t words[4];
};

template <class T>
SHOAL_KERNEL_INLINE T& at(std::uint64_t address) {
  return *reinterpret_cast<T*>(address);
}

// Each word also says how many there are.
SHOAL_KERNEL_INLINE void announce(Signal signal, unsigned writer) {
  at<volatile std::uint64_t>(signal.words + writer * sizeof(std::uint64_t)) =
      signal.ticket * Signal::kMostWords + signal.writers - 1;
}

// Bulk data passes through the caches once. Saying so keeps it from pushing out what the GPU needs to
// translate addresses, which otherwise slows an H100 down beyond 512 MB of other processes' memory.
template <class Unit>
SHOAL_KERNEL_INLINE Unit load(std::uint64_t address) {
#ifdef __CUDACC__
  if constexpr (std::is_same_v<Unit, Vector>) return scalar::same_bits<Vector>(__ldcs(&at<uint4>(address)));
#endif
  return at<Unit>(address);
}

template <class Unit>
SHOAL_KERNEL_INLINE void store(std::uint64_t address, Unit unit) {
#ifdef __CUDACC__
  if constexpr (std::is_same_v<Unit, Vector>)
    return __stcs(&at<uint4>(address), scalar::same_bits<uint4>(unit));
#endif
  at<Unit>(address) = unit;
}

// The offsets first, first + step, ... below end.
struct Walk {
  std::int64_t first;
  std::int64_t end;
  std::int64_t step;
};

// A thread's units of a range. Each block has one stretch of it, so that the blocks which run at one time
// touch few pages.
SHOAL_KERNEL_INLINE Walk walk(Thread thread, std::int64_t bytes, std::int64_t unit) {
  const std::int64_t step = kBlockThreads * unit;
  const std::int64_t round = thread.count * unit;
  std::int64_t stretch = bytes <= round ? step : kLoadsInFlight * step;
  if (bytes > kLoadsInFlight * round) stretch = (bytes + round - 1) / round * step;  // dividing is slow
  const std::int64_t begin = thread.index / kBlockThreads * stretch;
  return {begin + thread.index % kBlockThreads * unit, begin + stretch < bytes ? begin + stretch : bytes,
          step};
}

template <class Unit>
SHOAL_KERNEL_INLINE void move_units(std::uint64_t to, std::uint64_t from, Walk units_of_thread, bool swap) {
  auto [first, bytes, step] = units_of_thread;
  SHOAL_KEEP_LOOP
  for (; first < bytes; first += kLoadsInFlight * step) {
    Unit units[kLoadsInFlight] = {};
    SHOAL_UNROLL
    for (int i = 0; i < kLoadsInFlight; ++i)
      if (first + i * step < bytes) units[i] = load<Unit>(from + first + i * step);
    SHOAL_UNROLL
    for (int i = 0; i < kLoadsInFlight; ++i) {
      const std::int64_t offset = first + i * step;
      if (offset >= bytes) break;
      if (swap) at<Unit>(from + offset) = at<Unit>(to + offset);
      store(to + offset, units[i]);
    }
  }
}

// A range of addresses as an unaligned head, whole units, and a tail.
struct Split {
  std::int64_t head;
  std::int64_t tail;  // where it begins
};

SHOAL_KERNEL_INLINE Split split(std::uint64_t address, std::int64_t bytes, std::int64_t unit) {
  const auto to_boundary = static_cast<std::int64_t>(-address) & (unit - 1);
  const std::int64_t head = to_boundary < bytes ? to_boundary : bytes;
  return {head, head + ((bytes - head) & -unit)};
}

template <class Unit>
SHOAL_KERNEL_INLINE void move(Copy copy, bool swap, Thread thread) {
  const auto [head, tail] = split(copy.to, copy.bytes, sizeof(Unit));
  move_units<Unit>(copy.to + head, copy.from + head, walk(thread, tail - head, sizeof(Unit)), swap);
  const std::int64_t offset = thread.index < head ? thread.index : thread.index - head + tail;
  if (offset < copy.bytes) move_units<std::uint8_t>(copy.to + offset, copy.from + offset, {0, 1, 1}, swap);
}

template <int kCapacity>
SHOAL_KERNEL_INLINE void copy(const CopyArguments<kCapacity>& arguments, Thread thread) {
  const Copy copy = arguments.copies[thread.part];
  const std::uint64_t skew = copy.to ^ copy.from;
  if (skew % kVectorBytes == 0)
    move<Vector>(copy, arguments.swap, thread);
  else if (skew % 8 == 0)
    move<std::uint64_t>(copy, arguments.swap, thread);
  else if (skew % 4 == 0)
    move<std::uint32_t>(copy, arguments.swap, thread);
  else
    move<std::uint8_t>(copy, arguments.swap, thread);
}

template <class Unit>
SHOAL_KERNEL_INLINE void pack_units(const PackArguments& arguments, Thread thread) {
  const LayoutNode* nodes = arguments.nodes != 0 ? &at<LayoutNode>(arguments.nodes) : arguments.few_nodes;
  const auto* tables = reinterpret_cast<const std::int64_t*>(arguments.tables);
  const Walk units = walk(thread, arguments.bytes, sizeof(Unit));
  SHOAL_KEEP_LOOP
  for (std::int64_t done = units.first; done < units.end; done += units.step) {
    Unit& spread =
        at<Unit>(arguments.first + find_run(arguments.root, nodes, tables, arguments.offset + done).offset);
    Unit& packed = at<Unit>(arguments.packed + done);
    (arguments.unpack ? spread : packed) = arguments.unpack ? packed : spread;
  }
}

SHOAL_KERNEL_INLINE void pack(const PackArguments& arguments, Thread thread) {
  if (arguments.unit == kVectorBytes)
    pack_units<Vector>(arguments, thread);
  else if (arguments.unit == 8)
    pack_units<std::uint64_t>(arguments, thread);
  else if (arguments.unit == 4)
    pack_units<std::uint32_t>(arguments, thread);
  else if (arguments.unit == 2)
    pack_units<std::uint16_t>(arguments, thread);
  else
    pack_units<std::uint8_t>(arguments, thread);
}

// The bytes of the result that a thread's part covers, and the outputs that get them.
struct Share {
  std::int64_t begin;
  std::int64_t end;
  int first_output;
  int end_output;
};

// Memory at any address.
template <class T>
struct Unaligned {
  std::uint8_t bytes[sizeof(T)];
};

// The values that one access of type `Unit` holds, widened.
template <class O, class Unit>
struct Lanes {
  static constexpr int kLaneBytes = sizeof(typename O::Stored);
  static constexpr int kCount = sizeof(Unit) / kLaneBytes;
  struct Stored {
    typename O::Stored values[kCount];
  };
  typename O::Wide values[kCount];

  SHOAL_KERNEL_INLINE void take(Unit unit, bool first) {
    const auto stored = scalar::same_bits<Stored>(unit);
    SHOAL_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const typename O::Wide value = O::widen(stored.values[i]);
      values[i] = first ? value : O::apply(values[i], value);
    }
  }

  SHOAL_KERNEL_INLINE Unit narrowed() const {
    Stored stored;
    SHOAL_UNROLL
    for (int i = 0; i < kCount; ++i) stored.values[i] = O::narrow(values[i]);
    return scalar::same_bits<Unit>(stored);
  }
};

// Folds bytes [begin, end) of the inputs. Up to kDepth loads are issued before the first is used; they are
// then used one by one, so that the code of the operation appears once.
template <class O, class Unit, int kDepth>
SHOAL_KERNEL_OUTLINE void fold_units(const FoldArguments& arguments, Share share, std::int64_t begin,
                                     std::int64_t end, Thread thread) {
  const int inputs = arguments.input_count;
  const bool prefixes = arguments.spread == Spread::prefixes;
  const Walk units = walk(thread, end - begin, sizeof(Unit));
  SHOAL_KEEP_LOOP
  for (std::int64_t offset = begin + units.first; offset < begin + units.end; offset += units.step) {
    Lanes<O, Unit> total = {};
    Unit loaded[kDepth] = {};
    SHOAL_KEEP_LOOP
    for (int input = 0;; ++input) {
      if (input % kDepth == 0) {
        SHOAL_UNROLL
        for (int i = 0; i < kDepth; ++i)
          if (input + i < inputs) loaded[i] = load<Unit>(arguments.inputs[input + i] + offset);
      }
      if (input == inputs || (prefixes && input > 0)) {
        const Unit result = total.narrowed();
        const int last = prefixes ? input + 1 : share.end_output;
        SHOAL_KEEP_LOOP
        for (int output = prefixes ? input : share.first_output; output < last; ++output)
          if (const std::uint64_t to = arguments.outputs[output]) store(to + offset - share.begin, result);
        if (input == inputs) break;
      }
      total.take(loaded[0], input == 0);
      SHOAL_UNROLL
      for (int i = 1; i < kDepth; ++i) loaded[i - 1] = loaded[i];
    }
  }
}

template <int kBytes>
using Word =
    std::conditional_t<kBytes == 1, std::uint8_t,
                       std::conditional_t<kBytes == 2, std::uint16_t,
                                          std::conditional_t<kBytes == 4, std::uint32_t, std::uint64_t>>>;

// `skew` has a bit set wherever the addresses of a byte in the inputs and the outputs differ.
template <class O>
SHOAL_KERNEL_OUTLINE void fold_with(const FoldArguments& arguments, Share share, std::uint64_t skew,
                                    Thread thread) {
  constexpr int kBytes = sizeof(typename O::Stored);
  const auto one_by_one = [&](std::int64_t begin, std::int64_t end) {
    if (begin + thread.index * kBytes < end)
      fold_units<O, Unaligned<typename O::Stored>, 1>(arguments, share, begin, end, thread);
  };
  if constexpr (kVectorBytes % kBytes == 0) {
    const std::uint64_t first = arguments.inputs[0] + share.begin;
    if (first % kBytes == 0 && skew % kVectorBytes == 0) {
      const auto [head, tail] = split(first, share.end - share.begin, kVectorBytes);
      fold_units<O, Vector, kLoadsInFlight>(arguments, share, share.begin + head, share.begin + tail, thread);
      one_by_one(share.begin, share.begin + head);
      one_by_one(share.begin + tail, share.end);
      return;
    }
    if constexpr (kBytes > 1 && kBytes < kVectorBytes) {
      if ((first | skew) % kBytes == 0)
        return fold_units<O, Word<kBytes>, kLoadsInFlight>(arguments, share, share.begin, share.end, thread);
    }
  }
  one_by_one(share.begin, share.end);
}

struct Folder {
  const FoldArguments& arguments;
  Share share;
  std::uint64_t skew;
  Thread thread;

  template <class O>
  SHOAL_KERNEL_INLINE void operator()(O /*operation*/) const {
    fold_with<O>(arguments, share, skew, thread);
  }
};

SHOAL_KERNEL_INLINE void fold(const FoldArguments& arguments, Thread thread) {
  const int part = thread.part;
  const Share share =
      arguments.spread == Spread::segments
          ? Share{part == 0 ? 0 : arguments.ends[part - 1], arguments.ends[part], part, part + 1}
          : Share{0, arguments.bytes, 0, arguments.output_count};
  std::uint64_t skew = 0;
  for (int i = 1; i < arguments.input_count; ++i) skew |= arguments.inputs[i] ^ arguments.inputs[0];
  for (int i = share.first_output; i < share.end_output; ++i)
    if (arguments.outputs[i] != 0) skew |= (arguments.outputs[i] - share.begin) ^ arguments.inputs[0];
  scalar::with_operation(arguments.op, arguments.element, Folder{arguments, share, skew, thread});
}

}  // namespace shoal::gpu::kernel
