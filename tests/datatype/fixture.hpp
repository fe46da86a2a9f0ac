// What all the datatype tests share: one rank's predefined types.
#pragma once

#include "datatype/basics.hpp"
#include "datatype/builtins.hpp"
#include "datatype/constructors.hpp"

namespace shoal {

using List = std::vector<std::int64_t>;

inline Ref<Datatype> committed(NewType result) {
  Ref<Datatype> type = must(std::move(result));
  type->commit();
  return type;
}

class DatatypeTest : public testing::Test {
 protected:
  NewType structure(const List& lengths, const List& displacements, const std::vector<Datatype*>& members) {
    return type_struct(Form::plain, std::ssize(members), lengths.data(), displacements.data(),
                       members.data());
  }

  Builtins types;
  Datatype& char_ = types[Builtin::char_];
  Datatype& int_ = types[Builtin::int_];
  Datatype& double_ = types[Builtin::double_];
};

}  // namespace shoal
