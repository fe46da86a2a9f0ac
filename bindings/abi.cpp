#include "abi.hpp"

namespace shoal::bindings {

std::optional<Handle> predefined_type(Builtin type) {
  for (const PredefinedHandle& predefined : kTables.predefined)
    if (predefined.kind == HandleKind::datatype && predefined.slot == 1 + static_cast<int>(type))
      return predefined.value;
  return std::nullopt;
}

std::optional<int> to_native(Choice choice, int standard) {
  for (const ChoiceValue& value : kTables.choices)
    if (value.choice == choice && value.standard == standard) return value.native;
  return std::nullopt;
}

std::optional<int> to_standard(Choice choice, int native) {
  for (const ChoiceValue& value : kTables.choices)
    if (value.choice == choice && value.native == native) return value.standard;
  return std::nullopt;
}

}  // namespace shoal::bindings
