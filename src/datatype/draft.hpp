// A derived datatype under construction. The constructors share its record of their arguments, and the
// checks.
#pragma once

#include "datatype/constructors.hpp"
#include "datatype/definition.hpp"

namespace shoal {

class Draft {
 public:
  Draft(Combiner combiner, Form form);

  Definition& operator*() const { return *definition_; }
  Definition* operator->() const { return definition_.get(); }

  // Arguments are recorded in the order of the call. The `_c` forms report counts and addresses as large
  // counts.
  void record_integers(Numbers values, Count length);
  void record_counts(Numbers values, Count length);
  void record_addresses(Numbers values, Count length);
  void record_integer(int value) { record_integers(&value, 1); }
  void record_count(Count value) { record_counts(&value, 1); }
  void record_address(Bytes value) { record_addresses(&value, 1); }
  void record_type(Datatype& type) { definition_->contents.datatypes.emplace_back(&type); }

  NewType finish();
  NewType finish_with_bounds(Bytes lb, Bytes extent);

 private:
  Ref<Definition> definition_;
};

// Fails if the array `name` is null though it should have entries.
Error check_array(std::string_view name, bool present, Count length);

}  // namespace shoal
