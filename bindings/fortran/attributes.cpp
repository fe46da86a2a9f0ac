// Attributes, which C and Fortran share. Where Fortran sets an integer, C gets the address of a *cell* that
// holds it; where C sets a pointer, Fortran gets that address as an integer.
//
// A cell goes with its attribute if Fortran made the keyval. Otherwise it stays, since a copy function
// written in C may have shared it.
#include <memory>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "fortran/callbacks.hpp"

namespace shoal::bindings::fortran {
namespace {

template <class Value>
struct Keyval {
  HandleKind kind;
  void (*copy)(int* old, int* keyval, Value* extra_state, Value* in, Value* out, int* flag, int* ierror);
  void (*erase)(int* object, int* keyval, Value* value, Value* extra_state, int* ierror);
  Value extra_state;
};

struct Store {
  std::mutex mutex;
  std::unordered_set<const void*> cells;
  std::unordered_map<int, std::shared_ptr<void>> keyvals;  // each is kept until its number is used again
};

// Never destroyed, because programs call MPI from their exit handlers.
Store& store() {
  static auto* const instance = new Store;
  return *instance;
}

void* make_cell(MPI_Aint value) {
  auto* cell = new MPI_Aint(value);
  const std::lock_guard guard(store().mutex);
  store().cells.insert(cell);
  return cell;
}

bool is_cell(const void* attribute) {
  const std::lock_guard guard(store().mutex);
  return store().cells.contains(attribute);
}

void drop_if_cell(void* attribute) {
  const std::lock_guard guard(store().mutex);
  if (store().cells.erase(attribute)) delete static_cast<MPI_Aint*>(attribute);
}

template <class Value>
Value value_of(void* attribute) {
  return static_cast<Value>(is_cell(attribute) ? *static_cast<MPI_Aint*>(attribute)
                                               : reinterpret_cast<MPI_Aint>(attribute));
}

template <class Value>
int copy_attribute(Word old, int number, Keyval<Value>* keyval, void* attribute, void** copy, int* flag) {
  int object = to_fortran(keyval->kind, old), ierror = 0;
  Value in = value_of<Value>(attribute), out = 0;
  keyval->copy(&object, &number, &keyval->extra_state, &in, &out, flag, &ierror);
  if (ierror == 0 && *flag) *copy = out == in && !is_cell(attribute) ? attribute : make_cell(out);
  return ierror;
}

template <class Value>
int delete_attribute(Word holder, int number, void* attribute, Keyval<Value>* keyval) {
  int object = to_fortran(keyval->kind, holder), ierror = 0;
  Value value = value_of<Value>(attribute);
  keyval->erase(&object, &number, &value, &keyval->extra_state, &ierror);
  if (ierror == 0) drop_if_cell(attribute);
  return ierror;
}

bool is_predefined(int keyval) {
  for (const ChoiceValue& value : host.tables.choices)
    if (value.choice == Choice::attribute && value.native == keyval) return true;
  return keyval == kC.win_base || keyval == kC.win_size || keyval == kC.win_disp_unit ||
         keyval == kC.win_create_flavor || keyval == kC.win_model;
}

}  // namespace

template <class Value>
int create_keyval(int (*create)(void*, void*, int*, void*), HandleKind kind, void* copy, void* erase,
                  int* keyval, const Value* extra_state) {
  using Key = Keyval<Value>;
  auto key = std::make_shared<Key>(Key{kind, reinterpret_cast<decltype(Key::copy)>(copy),
                                       reinterpret_cast<decltype(Key::erase)>(erase), *extra_state});
  const int code = create(reinterpret_cast<void*>(copy_attribute<Value>),
                          reinterpret_cast<void*>(delete_attribute<Value>), keyval, key.get());
  const std::lock_guard guard(store().mutex);
  if (code == 0) store().keyvals[*keyval] = std::move(key);
  return code;
}

template <class Value>
int get_attribute(int (*get)(Word, int, void*, int*), Word object, int keyval, Value* value, int* flag) {
  const bool predefined = is_predefined(keyval - kDialect.keyval_offset);
  if (predefined) keyval -= kDialect.keyval_offset;
  void* attribute = nullptr;
  const int code = get(object, keyval, &attribute, flag);
  if (code != 0 || !*flag) return code;
  if (!predefined || keyval == kC.win_base)
    *value = value_of<Value>(attribute);
  else
    *value =
        keyval == kC.win_size ? static_cast<Value>(load<MPI_Aint>(attribute, 0)) : load<int>(attribute, 0);
  return code;
}

int set_attribute(int (*set)(Word, int, void*), Word object, int keyval, MPI_Aint value) {
  void* cell = make_cell(value);
  const int code = set(object, keyval, cell);
  if (code != 0) drop_if_cell(cell);
  return code;
}

template int create_keyval(int (*)(void*, void*, int*, void*), HandleKind, void*, void*, int*, const int*);
template int create_keyval(int (*)(void*, void*, int*, void*), HandleKind, void*, void*, int*,
                           const MPI_Aint*);
template int get_attribute(int (*)(Word, int, void*, int*), Word, int, int*, int*);
template int get_attribute(int (*)(Word, int, void*, int*), Word, int, MPI_Aint*, int*);

}  // namespace shoal::bindings::fortran
