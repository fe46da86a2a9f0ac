// One rank's predefined datatypes. They are committed, and live at least as long as this object.
#pragma once

#include <array>
#include <vector>

#include "datatype/builtin.hpp"
#include "datatype/datatype.hpp"

namespace shoal {

// Numbered as in the standard ABI.
enum class TypeClass : int { logical = 191, integer, real, complex };

class Builtins {
 public:
  Builtins();

  Datatype& operator[](Builtin builtin) const { return *named_[static_cast<int>(builtin)]; }

  // MPI_Type_create_f90_*. Equal arguments give the same object. `precision` or `range` may be kUndefined.
  Result<Datatype*> f90_real(int precision, int range);
  Result<Datatype*> f90_complex(int precision, int range);
  Result<Datatype*> f90_integer(int range);

  Result<Datatype*> match_size(TypeClass type_class, int size) const;

  // The named pair of these two types, or null (MPI_DATATYPE_NULL) if there is none.
  Datatype* get_value_index(const Datatype& value, const Datatype& index) const;

 private:
  Result<Datatype*> f90_floating(Combiner combiner, int precision, int range);
  Datatype* f90_type(Combiner combiner, std::vector<int> arguments, Builtin same_as);

  std::array<Ref<Datatype>, kBuiltinCount> named_;
  std::vector<Ref<Datatype>> f90_;
};

}  // namespace shoal
