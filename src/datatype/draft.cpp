#include "datatype/draft.hpp"

#include <algorithm>

namespace shoal {
namespace {

template <class T>
void append(std::vector<T>& to, Numbers values, Count length) {
  constexpr Count kUsualArguments = 16;
  if (to.size() + length > to.capacity()) to.reserve(std::max(std::ssize(to) + length, kUsualArguments));
  for (Count i = 0; i < length; ++i) to.push_back(static_cast<T>(values[i]));
}

}  // namespace

Draft::Draft(Combiner combiner, Form form) : definition_(make_ref<Definition>()) {
  definition_->combiner = combiner;
  definition_->form = form;
}

void Draft::record_integers(Numbers values, Count length) {
  append(definition_->contents.integers, values, length);
}

void Draft::record_counts(Numbers values, Count length) {
  if (definition_->form == Form::large)
    append(definition_->contents.large_counts, values, length);
  else
    record_integers(values, length);
}

void Draft::record_addresses(Numbers values, Count length) {
  TypeContents& contents = definition_->contents;
  append(definition_->form == Form::large ? contents.large_counts : contents.addresses, values, length);
}

NewType Draft::finish() {
  SHOAL_TRY(definition_->settle());
  return make_ref<Datatype>(std::move(definition_));
}

NewType Draft::finish_with_bounds(Bytes lb, Bytes extent) {
  SHOAL_TRY(definition_->settle());
  SHOAL_TRY(definition_->mark_bounds(lb, extent));
  return make_ref<Datatype>(std::move(definition_));
}

Error check_array(std::string_view name, bool present, Count length) {
  if (present || length == 0) return {};
  return fail(ErrorClass::arg, "{} is a null pointer, but should have {} entries", name, length);
}

}  // namespace shoal
