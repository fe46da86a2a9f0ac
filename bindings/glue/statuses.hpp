// Reading and writing the fields of a status.
#pragma once

#include "datatype/datatype.hpp"
#include "status.hpp"

namespace shoal::bindings::glue {

inline Error get_count(StatusView status, Datatype& type, Count& count) {
  count = type.count_in(status.bytes());
  return {};
}

inline Error get_elements(StatusView status, Datatype& type, Count& count) {
  count = type.elements_in(status.bytes());
  return {};
}

inline Error status_set_elements(StatusView status, Datatype& type, Count count) {
  SHOAL_LET(bytes, type.bytes_of_elements(count));
  status.set_private(bytes, status.cancelled());
  return {};
}

inline Error status_set_cancelled(StatusView status, bool cancelled) {
  status.set_private(status.bytes(), cancelled);
  return {};
}

inline Error test_cancelled(StatusView status, int& flag) {
  flag = status.cancelled();
  return {};
}

template <StatusView::Field field>
Error status_get(StatusView status, int& value) {
  value = status.get(field);
  return {};
}

template <StatusView::Field field>
Error status_set(StatusView status, int value) {
  status.set(field, value);
  return {};
}

// In both native ABIs a Fortran status has the bytes of a C one.
inline Error status_copy_fortran(const void* from, void* to) {
  std::memmove(to, from, kAbi.status_size);
  return {};
}
inline Error status_to_fortran(StatusView from, int* to) { return status_copy_fortran(from.data(), to); }
inline Error status_from_fortran(const int* from, StatusView to) {
  return status_copy_fortran(from, to.data());
}

}  // namespace shoal::bindings::glue
