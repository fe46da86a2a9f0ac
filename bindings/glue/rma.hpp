// Windows and one-sided communication. The request forms make a request object only for a far target.
#pragma once

#include "glue/attributes.hpp"
#include "glue/errors.hpp"
#include "rma/window.hpp"

namespace shoal::bindings {

inline Error to_dest(const char* name, int& rank, const rma::Window& win) {
  return to_dest(name, rank, win.comm());
}

namespace glue {

using rma::Flavor;
using rma::Window;
using NewWindow = Ref<Window>&;

// Made on first use, and like the rest of the runtime never destroyed.
inline rma::Agent& agent() {
  static auto* const instance = new rma::Agent(process().engine);
  return *instance;
}

inline Error alloc_mem(Bytes size, Info* info, void* place) {
  SHOAL_LET(memory, agent().heap.allocate(size, info));
  store(place, 0, memory);
  return {};
}

inline Error free_mem(void* base) { return agent().heap.free(base); }

inline Error make_window(Communicator& comm, const Window::Wish& wish, void* place, NewWindow win) {
  SHOAL_TRY(assign(win, Window::make(agent(), comm, wish, permanent().fatal)));
  const int flavors[] = {kNative.win_flavor_create, kNative.win_flavor_allocate, kNative.win_flavor_shared,
                         kNative.win_flavor_dynamic};
  win->predefined = {wish.size, int_or_undefined(wish.disp_unit), flavors[static_cast<int>(wish.flavor)],
                     kNative.win_unified};
  if (place) store(place, 0, win->base());
  return {};
}

inline Error win_create(void* base, Bytes size, Bytes unit, Info* info, Communicator& comm, NewWindow win) {
  return make_window(comm, {Flavor::create, base, size, unit, info}, nullptr, win);
}

template <Flavor flavor>
Error win_allocate(Bytes size, Bytes unit, Info* info, Communicator& comm, void* place, NewWindow win) {
  return make_window(comm, {flavor, nullptr, size, unit, info}, place, win);
}

inline Error win_create_dynamic(Info* info, Communicator& comm, NewWindow win) {
  return make_window(comm, {Flavor::dynamic, nullptr, 0, 1, info}, nullptr, win);
}

inline Error win_shared_query(Window& win, int rank, Bytes& size, Bytes& disp_unit, void* place) {
  SHOAL_LET(part, win.shared_query(rank));
  store(place, 0, part.base);
  size = part.size;
  return assign(disp_unit, part.disp_unit);
}

inline Error win_attach(Window& win, void* base, Bytes size) { return win.attach(base, size); }
inline Error win_detach(Window& win, const void* base) { return win.detach(base); }

inline Error win_free(Held<HandleKind::win> win) {
  SHOAL_TRY(win.object->free());
  win.free();
  return {};
}

[[gnu::always_inline]] inline Error check_target(Count count, const Datatype* type) {
  if (count == 0) return {};
  if (!type) return fail(ErrorClass::type, "target_datatype is not a valid datatype");
  return is_data(nullptr, count, type, false)
             ? Error()
             : check_data("target_disp target_count target_datatype", &count, count, *type);
}

// The origin of an accumulation, which MPI_NO_OP ignores.
inline Error to_operand(Buffer& buffer, const char* names, const void* address, Count count,
                        const Datatype* type, bool used) {
  if (count == 0 || !used) return {};
  if (!type) return fail(ErrorClass::type, "origin_datatype is not a valid datatype");
  if (!is_data(address, count, type)) SHOAL_TRY(check_data(names, address, count, *type));
  buffer = Buffer::of(address, count, type);
  return {};
}

inline Error request_for(Window& /*win*/, int /*rank*/) { return {}; }
inline Error request_for(Window& win, int rank, Ref<Request>& request) {
  return assign(request, win.request_for(rank));
}

template <class... Optional>
Error put(const Buffer& origin, int rank, Bytes disp, Count count, Datatype* type, Window& win,
          Optional&... request) {
  SHOAL_TRY(check_target(count, type));
  SHOAL_TRY(win.put(origin, {rank, disp, count, type}));
  return request_for(win, rank, request...);
}

template <class... Optional>
Error get(const Buffer& origin, int rank, Bytes disp, Count count, Datatype* type, Window& win,
          Optional&... request) {
  SHOAL_TRY(check_target(count, type));
  SHOAL_TRY(win.get(origin, {rank, disp, count, type}));
  return request_for(win, rank, request...);
}

template <class... Optional>
Error accumulate(const Buffer& origin, int rank, Bytes disp, Count count, Datatype* type, Op& op, Window& win,
                 Optional&... request) {
  SHOAL_TRY(check_target(count, type));
  SHOAL_TRY(win.accumulate(origin, nullptr, {rank, disp, count, type}, op));
  return request_for(win, rank, request...);
}

template <class... Optional>
Error get_accumulate(const void* address, Count origin_count, Datatype* origin_type, const Buffer& result,
                     int rank, Bytes disp, Count count, Datatype* type, Op& op, Window& win,
                     Optional&... request) {
  Buffer origin;
  SHOAL_TRY(to_operand(origin, "origin_addr origin_count origin_datatype", address, origin_count, origin_type,
                       rank != kProcNull && op.kind() != OpKind::no_op));
  SHOAL_TRY(check_target(count, type));
  SHOAL_TRY(win.accumulate(origin, &result, {rank, disp, count, type}, op));
  return request_for(win, rank, request...);
}

inline Error fetch_and_op(const void* origin_addr, void* result_addr, Datatype& type, int rank, Bytes disp,
                          Op& op, Window& win) {
  Buffer origin;
  Buffer result;
  const bool used = rank != kProcNull;
  SHOAL_TRY(to_operand(origin, "origin_addr count datatype", origin_addr, 1, &type,
                       used && op.kind() != OpKind::no_op));
  SHOAL_TRY(to_operand(result, "result_addr count datatype", result_addr, 1, &type, used));
  return win.accumulate(origin, &result, {rank, disp, 1, &type}, op);
}

inline Error compare_and_swap(const void* origin_addr, const void* compare_addr, void* result_addr,
                              Datatype& type, int rank, Bytes disp, Window& win) {
  Buffer origin;
  Buffer compare;
  Buffer result;
  const bool used = rank != kProcNull;
  SHOAL_TRY(to_operand(origin, "origin_addr count datatype", origin_addr, 1, &type, used));
  SHOAL_TRY(to_operand(compare, "compare_addr count datatype", compare_addr, 1, &type, used));
  SHOAL_TRY(to_operand(result, "result_addr count datatype", result_addr, 1, &type, used));
  return win.compare_and_swap(origin, compare, result, {rank, disp, 1, &type});
}

// An assertion that does not suit the call is ignored, as it is elsewhere.
inline Error check_assertion(int assertion) {
  const int known = kNative.mode_nocheck | kNative.mode_noprecede | kNative.mode_noput |
                    kNative.mode_nostore | kNative.mode_nosucceed;
  if ((assertion & ~known) == 0) return {};
  return fail(ErrorClass::assertion, "assert = {} is not made of the MPI_MODE_NO* constants", assertion);
}

inline Error win_fence(int assertion, Window& win) {
  SHOAL_TRY(check_assertion(assertion));
  return win.fence((assertion & kNative.mode_nosucceed) != 0);
}

inline Error win_post(Group& group, int assertion, Window& win) {
  SHOAL_TRY(check_assertion(assertion));
  return win.post(group);
}

inline Error win_start(Group& group, int assertion, Window& win) {
  SHOAL_TRY(check_assertion(assertion));
  return win.start(group);
}

inline Error win_lock(int lock_type, int rank, int assertion, Window& win) {
  if (lock_type != kNative.lock_exclusive && lock_type != kNative.lock_shared)
    return fail(ErrorClass::locktype, "lock_type = {} is neither MPI_LOCK_EXCLUSIVE nor MPI_LOCK_SHARED",
                lock_type);
  SHOAL_TRY(check_assertion(assertion));
  return win.lock(rank, lock_type == kNative.lock_exclusive, (assertion & kNative.mode_nocheck) != 0);
}

inline Error win_lock_all(int assertion, Window& win) {
  SHOAL_TRY(check_assertion(assertion));
  return win.lock_all((assertion & kNative.mode_nocheck) != 0);
}

inline Error win_complete(Window& win) { return win.complete(); }
inline Error win_wait(Window& win) { return win.wait(); }
inline Error win_test(Window& win, int& flag) { return assign(flag, win.test()); }
inline Error win_unlock(int rank, Window& win) { return win.unlock(rank); }
inline Error win_unlock_all(Window& win) { return win.unlock_all(); }
inline Error win_flush(int rank, Window& win) { return win.flush(rank, false); }
inline Error win_flush_all(Window& win) { return win.flush_all(false); }
inline Error win_flush_local(int rank, Window& win) { return win.flush(rank, true); }
inline Error win_flush_local_all(Window& win) { return win.flush_all(true); }
inline Error win_sync(Window& win) { return win.sync(); }

inline Error win_get_group(Window& win, Ref<Group>& group) { return assign(group, win.comm().group()); }
inline Error win_get_info(Window& win, Ref<Info>& info) { return assign(info, win.info()); }

inline Error win_set_info(Window& win, Info* info) {
  win.set_info(info);
  return {};
}

inline Error win_set_name(Window& win, std::string_view name) {
  return assign(win.name, name.substr(0, kNative.max_object_name - 1));
}

inline Error win_get_name(const Window* win, char* name, int& length) {
  return assign(length, copy_string(win ? win->name : "MPI_WIN_NULL", name, kNative.max_object_name));
}

inline Error win_create_keyval(void* copy, void* erase, int& keyval, void* extra_state) {
  return assign(keyval, create_keyval<HandleKind::win>(Target::window, copy, erase, extra_state));
}

inline Error win_free_keyval(int& keyval) { return free_keyval(Target::window, keyval); }
inline Error win_set_attr(Window& win, int keyval, void* value) {
  return set_attr(win.holder(), keyval, value);
}
inline Error win_delete_attr(Window& win, int keyval) { return delete_attr(win.holder(), keyval); }

inline Error win_get_attr(Window& win, int keyval, void* place, int& flag) {
  const std::pair<int, void*> predefined[] = {{kNative.win_base, win.base()},
                                              {kNative.win_size, &win.predefined.size},
                                              {kNative.win_disp_unit, &win.predefined.disp_unit},
                                              {kNative.win_create_flavor, &win.predefined.flavor},
                                              {kNative.win_model, &win.predefined.model}};
  for (const auto& [key, value] : predefined) {
    if (key != keyval) continue;
    store(place, 0, value);
    return assign(flag, true);
  }
  return get_attr(win.holder(), keyval, place, flag);
}

inline Error win_create_errhandler(void* address, Ref<ErrorHandler>& handler) {
  return create_errhandler<HandleKind::win>(address, handler);
}

inline Error win_set_errhandler(Window& win, ErrorHandler& handler) {
  SHOAL_TRY(handler.check_suits(Target::window));
  return assign(win.error_handler, &handler);
}

inline Error win_get_errhandler(Window& win, Ref<ErrorHandler>& handler) {
  return assign(handler, win.error_handler);
}

inline Error win_call_errhandler(Window& win, int code) {
  call_handler("MPI_Win_call_errhandler", *win.error_handler, &win, code);
  return {};
}

}  // namespace glue
}  // namespace shoal::bindings
