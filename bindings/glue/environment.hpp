// Starting and ending MPI, and what a program can ask about the library and the machine.
#pragma once

#include <sys/utsname.h>

#include <bit>
#include <ctime>

#include "entry.hpp"
#include "job/hardware.hpp"
#include "strict.hpp"

namespace shoal::bindings::glue {

inline bool in_world() { return permanent().initialized && !permanent().finalized; }

inline Error init_thread(int* /*argc*/, char*** /*argv*/, int required, int& provided) {
  Permanent& state = permanent();
  if (state.finalized) return fail(ErrorClass::other, "MPI cannot be initialised again after MPI_Finalize");
  if (state.initialized) return fail(ErrorClass::other, "MPI is already initialised");
  SHOAL_TRY(begin_use(job::Model::world, static_cast<ThreadLevel>(required)));
  state.initialized = true;
  state.provided = process().thread_level;
  return assign(provided, state.provided);
}

inline Error init(int* argc, char*** argv) {
  int provided = 0;
  return init_thread(argc, argv, static_cast<int>(ThreadLevel::single), provided);
}

inline Error finalize() {
  if (!in_world()) return not_running_error();
  Error error = process().finalize();
  if (process().strictness && !error && !process().in_use()) audit_leftovers(process());
  permanent().finalized = true;
  note_end_of_use();
  return blame(&runtime.started->world(), std::move(error));
}

inline Error initialized(int& flag) { return assign(flag, permanent().initialized); }
inline Error finalized(int& flag) { return assign(flag, permanent().finalized); }

inline Error query_thread(int& provided) {
  if (!runtime.running) return not_running_error();
  return assign(provided, in_world() ? permanent().provided : process().thread_level);
}

inline Error is_thread_main(int& flag) {
  return runtime.running ? assign(flag, process().is_main_thread()) : not_running_error();
}

// Without the rank's lock, whose holder may be waiting in the driver for a kernel that never ends.
inline Error abort(Communicator* /*comm*/, int errorcode) {
  const std::lock_guard not_while_starting(permanent().mutex);
  abort_on_request(runtime.started, errorcode);
}

inline Error get_version(int& version, int& subversion) {
  version = kNative.version;
  return assign(subversion, kNative.subversion);
}

inline Error get_library_version(char* version, int& length) {
  return assign(length, copy_string(text("{}Shoal {}", kAbi.version, SHOAL_VERSION), version,
                                    kNative.max_library_version_string));
}

inline Error get_processor_name(char* name, int& length) {
  utsname system{};
  uname(&system);
  return assign(length, copy_string(system.nodename, name, kNative.max_processor_name));
}

inline Error get_hw_resource_info(Ref<Info>& info) {
  info = make_ref<Info>();
  const job::Places places = job::own_places();
  for (std::size_t level = 0; level < places.size(); ++level)
    if (places[level] != job::kNoSuchLevel)
      info->set(job::kLevels[level], places[level] >= 0 ? "true" : "false");
  return {};
}

inline double seconds(int (*read)(clockid_t, timespec*)) {
  timespec time{};
  read(CLOCK_MONOTONIC, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}
inline double wtime() { return seconds(clock_gettime); }
inline double wtick() { return seconds(clock_getres); }

// It exists for profilers to replace.
inline int pcontrol(int /*level*/) { return 0; }

// mpi4py takes a positive answer to mean that it may use the standard ABI.
inline Error abi_get_version(int& major, int& minor) {
  major = kNative.abi_version == kAbsent ? -1 : kNative.abi_version;
  return assign(minor, kNative.abi_subversion == kAbsent ? -1 : kNative.abi_subversion);
}

inline Error abi_get_info(Ref<Info>& info) {
  info = make_ref<Info>();
  for (const char* key : {"mpi_aint_size", "mpi_count_size", "mpi_offset_size"}) info->set(key, "8");
  return {};
}

// The Fortran datatypes are fixed, as gfortran has them by default, so they count as set already.
inline Error abi_get_fortran_info(Ref<Info>& info) {
  // Which optional types another MPI's header has depends on how it was configured, which is not known here.
  if (kNative.abi_version == kAbsent) return {};
  info = make_ref<Info>();
  for (const char* type : {"logical", "integer", "real"}) info->set(text("mpi_{}_size", type), "4");
  info->set("mpi_double_precision_size", "8");
  for (const char* type : {"logical1", "logical2", "logical4", "logical8", "logical16", "integer1",
                           "integer2", "integer4", "integer8", "integer16", "real2", "real4", "real8",
                           "real16", "complex4", "complex8", "complex16", "complex32", "double_complex"})
    info->set(text("mpi_{}_supported", type), "true");
  return {};
}

inline Error abi_get_fortran_booleans(int size, void* logical_true, void* logical_false, int& is_set) {
  if (size < 1 || size > 16 || !std::has_single_bit(static_cast<unsigned>(size)))
    return fail(ErrorClass::arg, "logical_size = {} is not the size of a LOGICAL", size);
  std::memset(logical_false, 0, size);
  std::memset(logical_true, 0, size);
  store(logical_true, 0, std::uint8_t{1});
  return assign(is_set, true);
}

inline Error abi_set_fortran_info(Info& /*info*/) {
  return fail(ErrorClass::abi,
              "the sizes of the Fortran types are fixed; MPI_Abi_get_fortran_info tells them");
}

inline Error abi_set_fortran_booleans(int /*size*/, void* /*logical_true*/, void* /*logical_false*/) {
  return fail(ErrorClass::abi, "the Fortran booleans are fixed as 1 and 0");
}

// Every build takes GPU buffers: the driver is loaded by the program, and the kernels only add speed.
inline int query_cuda_support() { return 1; }
inline int query_other_gpu_support() { return 0; }

inline Error gpu_query_support(int gpu_type, int& supported) {
  return assign(supported, gpu_type == kNative.gpu_support_cuda && query_cuda_support());
}

}  // namespace shoal::bindings::glue
