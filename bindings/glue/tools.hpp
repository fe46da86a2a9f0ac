// The tool information interface over tool_variables.hpp. A handle is a number that is never used twice.
#pragma once

#include <algorithm>
#include <map>

#include "entry.hpp"
#include "tool_variables.hpp"

namespace shoal::bindings {

using MPI_T_cb_safety = int;
using MPI_T_source_order = int;
using MPI_T_enum = void*;
using MPI_T_cvar_handle = std::intptr_t;
using MPI_T_pvar_handle = std::intptr_t;
using MPI_T_pvar_session = std::intptr_t;
using MPI_T_event_registration = void*;
using MPI_T_event_instance = void*;

namespace glue {

struct Tools {
  int users = 0;                              // how many more times it has been initialised than finalised
  std::intptr_t numbered = 1;                 // the latest handle; 0 and 1 are constants
  std::map<MPI_T_cvar_handle, int> controls;  // to the variable's index, as in the next
  std::map<MPI_T_pvar_session, std::map<MPI_T_pvar_handle, int>> sessions;
};

inline Tools& tools() {
  static auto* const instance = new Tools;
  return *instance;
}

template <class Body>
int under_lock(const Body& body) {
  int code = 0;
  const int failure = enter_anytime("MPI_T", {}, [&] { return assign(code, body()); });
  return failure != 0 ? kNative.t_err_memory : code;
}

// Runs the glue of every function but MPI_T_init_thread.
template <class Body>
int as_tool(const Body& body) {
  return under_lock([&] { return tools().users > 0 ? body() : kNative.t_err_not_initialized; });
}

// For an output that may be null.
template <class T, class Value>
void offer(T* place, Value value) {
  if (place) *place = static_cast<T>(value);
}

template <class T, class Value>
int answer(T* place, Value value) {
  offer(place, value);
  return place ? 0 : kNative.t_err_invalid;
}

inline void offer_text(std::string_view text, char* place, int* room) {
  if (!room) return;
  *room = 1 + (place && *room > 0 ? copy_string(text, place, *room) : static_cast<int>(text.size()));
}

inline int none(int* count) { return answer(count, 0); }
int no_name(const auto&... /*arguments*/) { return kNative.t_err_invalid_name; }
int no_index(const auto&... /*arguments*/) { return kNative.t_err_invalid_index; }
int no_handle(const auto&... /*arguments*/) { return kNative.t_err_invalid_handle; }

template <class Item>
const Item* item_at(const std::vector<Item>& items, int index) {
  return index >= 0 && index < std::ssize(items) ? &items[index] : nullptr;
}

template <class Item>
int find_named(const std::vector<Item>& items, const char* name, int* index) {
  if (!name) return kNative.t_err_invalid;
  for (int i = 0; i < std::ssize(items); ++i)
    if (std::string_view(items[i].name) == name) return answer(index, i);
  return no_name();
}

inline int t_init_thread(int required, int* provided) {
  if (!provided) return kNative.t_err_invalid;
  return under_lock([&] {
    ++tools().users;
    return answer(provided, required);
  });
}

inline int t_finalize() {
  if (--tools().users == 0) tools() = {.numbered = tools().numbered};
  return 0;
}

inline std::vector<int> members_of(int category, const std::vector<Variable>& variables) {
  std::vector<int> indices;
  for (int i = 0; i < std::ssize(variables); ++i)
    if (variables[i].category == category) indices.push_back(i);
  return indices;
}

inline int list_members(int category, const std::vector<Variable>& variables, int room, int* indices) {
  if (!item_at(categories(), category)) return no_index();
  if (room < 0 || (room > 0 && !indices)) return kNative.t_err_invalid;
  const std::vector<int> members = members_of(category, variables);
  std::copy_n(members.begin(), std::min<Count>(room, std::ssize(members)), indices);
  return 0;
}

inline int t_category_changed(int* stamp) { return answer(stamp, control_variables().size()); }
inline int t_category_get_num(int* count) { return answer(count, categories().size()); }
inline int t_category_get_index(const char* name, int* index) {
  return find_named(categories(), name, index);
}
inline int t_category_get_categories(int category, int room, int* indices) {
  return list_members(category, {}, room, indices);
}
inline int t_category_get_cvars(int category, int room, int* indices) {
  return list_members(category, control_variables(), room, indices);
}
inline int t_category_get_pvars(int category, int room, int* indices) {
  return list_members(category, performance_variables(), room, indices);
}
inline int t_category_get_num_events(int category, int* count) {
  return item_at(categories(), category) ? none(count) : no_index();
}

inline int t_category_get_info(int index, char* name, int* name_room, char* help, int* help_room, int* cvars,
                               int* pvars, int* subcategories) {
  const Category* category = item_at(categories(), index);
  if (!category) return no_index();
  offer_text(category->name, name, name_room);
  offer_text(category->help, help, help_room);
  offer(cvars, members_of(index, control_variables()).size());
  offer(pvars, members_of(index, performance_variables()).size());
  offer(subcategories, 0);
  return 0;
}

inline int t_cvar_get_num(int* count) { return answer(count, control_variables().size()); }
inline int t_cvar_get_index(const char* name, int* index) {
  return find_named(control_variables(), name, index);
}

inline int describe(const Variable* variable, char* name, int* name_room, int* verbosity, void* type,
                    MPI_T_enum* enumeration, char* help, int* help_room, int* bind) {
  if (!variable) return no_index();
  offer_text(variable->name, name, name_room);
  offer_text(variable->help, help, help_room);
  offer(verbosity, variable->number ? kNative.t_verbosity_tuner_basic : kNative.t_verbosity_user_basic);
  if (type)
    store_handle(type, 0, *predefined_type(variable->number ? Builtin::unsigned_long_long : Builtin::char_));
  offer(enumeration, nullptr);
  offer(bind, kNative.t_bind_no_object);
  return 0;
}

inline int t_cvar_get_info(int index, char* name, int* name_room, int* verbosity, void* type,
                           MPI_T_enum* enumeration, char* help, int* help_room, int* bind, int* scope) {
  offer(scope, kNative.t_scope_constant);
  return describe(item_at(control_variables(), index), name, name_room, verbosity, type, enumeration, help,
                  help_room, bind);
}

inline int allocate_handle(std::map<std::intptr_t, int>& among, const std::vector<Variable>& variables,
                           int index, std::intptr_t* handle, int* count) {
  const Variable* variable = item_at(variables, index);
  if (!variable) return no_index();
  if (!handle || !count) return kNative.t_err_invalid;
  among[*handle = ++tools().numbered] = index;
  return answer(count, variable->number ? 1 : variable->setting.size() + 1);
}

template <class Map>
int free_handle(Map& among, std::intptr_t* handle, int if_unknown) {
  return handle && among.erase(*handle) == 0 ? if_unknown : answer(handle, 0);
}

inline int read_variable(const std::map<std::intptr_t, int>& among, const std::vector<Variable>& variables,
                         std::intptr_t handle, void* to) {
  const auto found = among.find(handle);
  if (found == among.end()) return no_handle();
  if (!to) return kNative.t_err_invalid;
  const Variable& variable = variables[found->second];
  if (variable.number)
    store(to, 0, variable.number());
  else
    std::memcpy(to, variable.setting.c_str(), variable.setting.size() + 1);
  return 0;
}

inline int t_cvar_handle_alloc(int index, void* /*object*/, MPI_T_cvar_handle* handle, int* count) {
  return allocate_handle(tools().controls, control_variables(), index, handle, count);
}
inline int t_cvar_handle_free(MPI_T_cvar_handle* handle) {
  return free_handle(tools().controls, handle, no_handle());
}
inline int t_cvar_read(MPI_T_cvar_handle handle, void* to) {
  return read_variable(tools().controls, control_variables(), handle, to);
}
inline int t_cvar_write(MPI_T_cvar_handle handle, const void* /*from*/) {
  return tools().controls.contains(handle) ? kNative.t_err_cvar_set_never : no_handle();
}

inline int t_pvar_get_num(int* count) { return answer(count, performance_variables().size()); }
inline int t_pvar_get_index(const char* name, int kind, int* index) {
  return kind == kNative.t_pvar_class_level ? find_named(performance_variables(), name, index) : no_name();
}

inline int t_pvar_get_info(int index, char* name, int* name_room, int* verbosity, int* kind, void* type,
                           MPI_T_enum* enumeration, char* help, int* help_room, int* bind, int* readonly,
                           int* continuous, int* atomic) {
  offer(kind, kNative.t_pvar_class_level);
  offer(readonly, true);
  offer(continuous, true);
  offer(atomic, false);
  return describe(item_at(performance_variables(), index), name, name_room, verbosity, type, enumeration,
                  help, help_room, bind);
}

inline int t_pvar_session_create(MPI_T_pvar_session* session) {
  if (!session) return kNative.t_err_invalid;
  tools().sessions[*session = ++tools().numbered] = {};
  return 0;
}

inline int t_pvar_session_free(MPI_T_pvar_session* session) {
  return free_handle(tools().sessions, session, kNative.t_err_invalid_session);
}

template <class Body>
int in_session(MPI_T_pvar_session session, const Body& body) {
  const auto found = tools().sessions.find(session);
  return found == tools().sessions.end() ? kNative.t_err_invalid_session : body(found->second);
}

inline int t_pvar_handle_alloc(MPI_T_pvar_session session, int index, void* /*object*/,
                               MPI_T_pvar_handle* handle, int* count) {
  return in_session(session, [&](auto& own) {
    return allocate_handle(own, performance_variables(), index, handle, count);
  });
}

inline int t_pvar_handle_free(MPI_T_pvar_session session, MPI_T_pvar_handle* handle) {
  return in_session(session, [&](auto& own) { return free_handle(own, handle, no_handle()); });
}

inline int t_pvar_read(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void* to) {
  return in_session(session,
                    [&](auto& own) { return read_variable(own, performance_variables(), handle, to); });
}

// What a continuous, read-only variable cannot do. MPI_T_PVAR_ALL_HANDLES passes over such variables.
inline int refuse(MPI_T_pvar_session session, MPI_T_pvar_handle handle, int code, bool takes_all) {
  return in_session(session, [&](auto& own) {
    if (takes_all && handle == kNative.t_pvar_all_handles) return 0;
    return own.contains(handle) ? code : no_handle();
  });
}

inline int t_pvar_start_or_stop(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  return refuse(session, handle, kNative.t_err_pvar_no_startstop, true);
}
inline int t_pvar_reset(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
  return refuse(session, handle, kNative.t_err_pvar_no_write, true);
}
inline int t_pvar_write(MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void* /*from*/) {
  return refuse(session, handle, kNative.t_err_pvar_no_write, false);
}
inline int t_pvar_readreset(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void* /*to*/) {
  return refuse(session, handle, kNative.t_err_pvar_no_write, false);
}

}  // namespace glue
}  // namespace shoal::bindings
