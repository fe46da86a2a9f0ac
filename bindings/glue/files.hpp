// Files, their error handlers, and the program's own data representations.
#pragma once

#include "entry.hpp"
#include "glue/errors.hpp"
#include "io/access.hpp"

namespace shoal::bindings::glue {

using io::Direction;
using io::File;
using io::Start;

// Never destroyed, as views refer to its entries.
inline io::Representations& representations() {
  static auto* const instance = new io::Representations;
  return *instance;
}

// Each bit of an access mode in the program's ABI, and in the core.
inline std::array<std::pair<int, int>, 9> mode_bits() {
  return {{{kNative.mode_append, io::kAppend},
           {kNative.mode_create, io::kCreate},
           {kNative.mode_delete_on_close, io::kDeleteOnClose},
           {kNative.mode_excl, io::kExclusive},
           {kNative.mode_rdonly, io::kReadOnly},
           {kNative.mode_rdwr, io::kReadWrite},
           {kNative.mode_sequential, io::kSequential},
           {kNative.mode_unique_open, io::kUniqueOpen},
           {kNative.mode_wronly, io::kWriteOnly}}};
}

inline Error file_open(Communicator& comm, std::string_view filename, int amode, Info* hints,
                       Ref<File>& file) {
  int mode = 0;
  int unknown = amode;
  for (const auto& [native, core] : mode_bits()) {
    mode |= amode & native ? core : 0;
    unknown &= ~native;
  }
  if (unknown != 0) return fail(ErrorClass::amode, "amode = {} has bits that no file mode has", amode);
  return assign(file, File::open(comm, filename, mode, hints, *permanent().file_handler));
}

inline Error file_get_amode(File& file, int& amode) {
  amode = 0;
  for (const auto& [native, core] : mode_bits()) amode |= file.mode() & core ? native : 0;
  return {};
}

inline Error file_close(Held<HandleKind::file> file) {
  Error error = blame(file.object, file.object->close());
  file.free();
  return error;
}

inline Error file_delete(std::string_view filename, Info* /*hints*/) { return File::remove(filename); }
inline Error file_set_size(File& file, Bytes size) { return file.set_size(size); }
inline Error file_preallocate(File& file, Bytes size) { return file.preallocate(size); }
inline Error file_get_size(File& file, Bytes& size) { return assign(size, file.size()); }
inline Error file_get_group(File& file, Ref<Group>& group) { return assign(group, file.comm().group()); }
inline Error file_get_info(File& file, Ref<Info>& hints) { return assign(hints, file.info()); }
inline Error file_set_atomicity(File& file, bool atomic) { return file.set_atomicity(atomic); }
inline Error file_get_atomicity(File& file, int& atomic) { return assign(atomic, file.atomic()); }
inline Error file_sync(File& file) { return file.sync(); }

inline Error file_set_info(File& file, Info* hints) {
  file.set_info(hints);
  return {};
}

inline Error file_set_view(File& file, Bytes disp, Datatype& etype, Datatype& filetype,
                           std::string_view datarep, Info* hints) {
  file.set_info(hints);
  return file.set_view(disp == kNative.displacement_current ? std::nullopt : std::optional(disp), etype,
                       filetype, datarep, representations());
}

inline Error file_get_view(File& file, Bytes& disp, Ref<Datatype>& etype, Ref<Datatype>& filetype,
                           char* datarep) {
  const io::View& view = file.view();
  disp = view.displacement;
  etype = view.etype->twin();
  filetype = view.filetype->twin();
  copy_string(view.datarep, datarep, kNative.max_datarep_string);
  return {};
}

template <class Extent>
Error file_get_type_extent(File& file, Datatype& type, Extent& extent) {
  return assign(extent, file.extent_of(type));
}

template <Error (File::*seek)(Count, io::Whence)>
Error file_seek(File& file, Count offset, int whence) {
  if (whence == kNative.seek_set) return (file.*seek)(offset, io::Whence::set);
  if (whence == kNative.seek_cur) return (file.*seek)(offset, io::Whence::current);
  if (whence == kNative.seek_end) return (file.*seek)(offset, io::Whence::end);
  return fail(ErrorClass::arg, "whence = {} is not MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END", whence);
}

inline Error file_get_position(File& file, Count& offset) { return assign(offset, file.pointer); }
inline Error file_get_position_shared(File& file, Count& offset) {
  return assign(offset, file.shared().use_pointer(OpKind::no_op));
}
inline Error file_get_byte_offset(File& file, Count offset, Bytes& disp) {
  return assign(disp, file.byte_offset(offset));
}

// Which of the many reads and writes a call is.
struct Way {
  Direction direction;
  Start start;
  bool collective = false;
};
inline constexpr Way kRead{Direction::read, Start::individual};
inline constexpr Way kReadAll{Direction::read, Start::individual, true};
inline constexpr Way kReadAt{Direction::read, Start::offset};
inline constexpr Way kReadAtAll{Direction::read, Start::offset, true};
inline constexpr Way kReadShared{Direction::read, Start::shared};
inline constexpr Way kReadOrdered{Direction::read, Start::shared, true};
inline constexpr Way kWrite{Direction::write, Start::individual};
inline constexpr Way kWriteAll{Direction::write, Start::individual, true};
inline constexpr Way kWriteAt{Direction::write, Start::offset};
inline constexpr Way kWriteAtAll{Direction::write, Start::offset, true};
inline constexpr Way kWriteShared{Direction::write, Start::shared};
inline constexpr Way kWriteOrdered{Direction::write, Start::shared, true};

[[gnu::noinline]] inline Result<io::Access> access_of(Way way, Count offset, const void* buf, Count count,
                                                      Datatype* type) {
  if (count > 0 && !type) return fail(ErrorClass::type, "datatype is MPI_DATATYPE_NULL");
  if (count > 0) SHOAL_TRY(check_data("buf count datatype", buf, count, *type));
  return io::Access{way.direction, way.start, way.collective, {buf, count, type}, offset};
}

template <Way way>
Error access(File& file, Count offset, const void* buf, Count count, Datatype* type, Statuses status) {
  SHOAL_LET(access, access_of(way, offset, buf, count, type));
  Status outcome;
  Error error = io::run(file, access, outcome);
  status.report(outcome);
  return error;
}
template <Way way>
Error access(File& file, const void* buf, Count count, Datatype* type, Statuses status) {
  return access<way>(file, 0, buf, count, type, status);
}

template <Way way>
Error start_access(File& file, Count offset, const void* buf, Count count, Datatype* type,
                   Ref<Request>& request) {
  SHOAL_LET(access, access_of(way, offset, buf, count, type));
  return assign(request, io::start(file, access));
}
template <Way way>
Error start_access(File& file, const void* buf, Count count, Datatype* type, Ref<Request>& request) {
  return start_access<way>(file, 0, buf, count, type, request);
}

template <Way way>
Error begin_access(File& file, Count offset, const void* buf, Count count, Datatype* type) {
  SHOAL_LET(access, access_of(way, offset, buf, count, type));
  return io::begin_split(file, access);
}
template <Way way>
Error begin_access(File& file, const void* buf, Count count, Datatype* type) {
  return begin_access<way>(file, 0, buf, count, type);
}

template <Way way>
Error end_access(File& file, const void* /*buf*/, Statuses status) {
  SHOAL_LET(outcome, io::end_split(file, way.direction));
  status.report(outcome);
  return {};
}

inline Error file_create_errhandler(void* address, Ref<ErrorHandler>& handler) {
  return create_errhandler<HandleKind::file>(address, handler);
}

inline Ref<ErrorHandler>& handler_of(File* file) {
  return file ? file->error_handler : permanent().file_handler;
}

inline Error file_set_errhandler(File* file, ErrorHandler& handler) {
  SHOAL_TRY(handler.check_suits(Target::file));
  return assign(handler_of(file), &handler);
}

inline Error file_get_errhandler(File* file, Ref<ErrorHandler>& handler) {
  return assign(handler, handler_of(file));
}

inline Error file_call_errhandler(File* file, int code) {
  call_handler("MPI_File_call_errhandler", *handler_of(file), file, code);
  return {};
}

template <class Length>
io::Representation::Convert conversion(const char* name, void* address, void* state) {
  if (!address) return {};
  const auto function = reinterpret_cast<int (*)(void*, Handle, Length, void*, Count, void*)>(address);
  return [=](void* base, Datatype& type, Count count, void* stored, Count position) {
    const Lent<HandleKind::datatype> lent(type);
    const int code =
        call_back(function, base, lent.handle, static_cast<Length>(count), stored, position, state);
    return code == 0 ? Error() : fail(ErrorClass::conversion, "the {} function returned {}", name, code);
  };
}

template <class Length>
Error register_datarep(std::string_view name, void* read, void* write, void* extent, void* state) {
  if (std::ssize(name) >= kNative.max_datarep_string)
    return fail(ErrorClass::arg, "datarep has {} characters, but MPI_MAX_DATAREP_STRING is {}", name.size(),
                kNative.max_datarep_string);
  const auto function = reinterpret_cast<int (*)(Handle, Bytes*, void*)>(extent);
  const auto size = [function, state](Builtin basic) -> Result<Bytes> {
    const Lent<HandleKind::datatype> lent(process().builtins[basic]);
    Bytes bytes = 0;
    const int code = call_back(function, lent.handle, &bytes, state);
    if (code == 0 && bytes > 0) return bytes;
    return fail(ErrorClass::conversion, "the extent function returned {} and an extent of {} for {}", code,
                bytes, process().builtins[basic].name());
  };
  return representations().add(std::string(name),
                               {.read = conversion<Length>("read conversion", read, state),
                                .write = conversion<Length>("write conversion", write, state),
                                .size = size});
}

}  // namespace shoal::bindings::glue
