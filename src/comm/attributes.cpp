#include "comm/attributes.hpp"

#include <algorithm>

#include "comm/communicator.hpp"

namespace shoal {

class Keyval final : public Object {
 public:
  Keyval(Keyvals& table, int number, Target target, CopyFunction copy, DeleteFunction erase)
      : table(&table), number(number), target(target), copy(std::move(copy)), erase(std::move(erase)) {}
  ~Keyval() override {
    if (!table) return;
    table->slots_[number - Keyvals::kFirst] = nullptr;
    table->vacant_.push_back(number);
  }

  Keyvals* table;  // null once that is gone
  const int number;
  const Target target;
  const CopyFunction copy;
  const DeleteFunction erase;
  bool freed = false;  // until then the table holds a reference, on behalf of the program
};

namespace {

struct Attribute {
  Ref<Keyval> keyval;
  void* value;
  bool leaving = false;  // its delete callback is running
};

// Any callback may change the list, so no iterator is kept across one.
struct Attributes final : Object {
  std::vector<Attribute> list;  // oldest first
};

std::vector<Attribute>& list_of(const Holder& holder) {
  if (!holder.attributes) holder.attributes = make_ref<Attributes>();
  return static_cast<Attributes&>(*holder.attributes).list;
}

Attribute* find_attribute(const Holder& holder, const Keyval* keyval) {
  if (!holder.attributes) return nullptr;
  for (Attribute& attribute : list_of(holder))
    if (attribute.keyval.get() == keyval) return &attribute;
  return nullptr;
}

// Does nothing if the attribute is not set, or is already on its way out.
Error delete_attribute(const Holder& holder, const Ref<Keyval>& keyval) {
  Attribute* attribute = find_attribute(holder, keyval.get());
  if (!attribute || attribute->leaving) return {};
  attribute->leaving = true;
  const Ref<Object> alive(&holder.object);
  Error error = keyval->erase ? keyval->erase(holder.object, keyval->number, attribute->value) : Error();
  attribute = find_attribute(holder, keyval.get());
  attribute->leaving = false;
  std::vector<Attribute>& list = list_of(holder);
  if (!error) list.erase(list.begin() + (attribute - list.data()));
  return error;
}

}  // namespace

Holder::Holder(Communicator& communicator)
    : target(Target::communicator), object(communicator), attributes(communicator.attributes) {}
Holder::Holder(Datatype& datatype)
    : target(Target::datatype), object(datatype), attributes(datatype.attributes) {}

Keyvals::Keyvals() = default;

Keyvals::~Keyvals() {
  for (Keyval* keyval : slots_) {
    if (!keyval) continue;
    keyval->table = nullptr;
    if (!keyval->freed) keyval->release();
  }
}

int Keyvals::create(Target target, CopyFunction copy, DeleteFunction erase) {
  if (vacant_.empty()) {
    vacant_.push_back(kFirst + static_cast<int>(slots_.size()));
    slots_.push_back(nullptr);
  }
  const int number = vacant_.back();
  vacant_.pop_back();
  slots_[number - kFirst] =
      make_ref<Keyval>(*this, number, target, std::move(copy), std::move(erase)).detach();
  return number;
}

Error Keyvals::free(Target target, int keyval) {
  SHOAL_LET(found, find(target, keyval));
  if (!std::exchange(found->freed, true)) found->release();
  return {};
}

Error Keyvals::set(const Holder& holder, int keyval, void* value) {
  SHOAL_LET(found, find(holder.target, keyval));
  const Ref<Keyval> key(found);
  SHOAL_TRY(delete_attribute(holder, key));
  if (Attribute* leaving = find_attribute(holder, found))
    leaving->value = value;
  else
    list_of(holder).push_back({key, value});
  return {};
}

Result<AttributeValue> Keyvals::get(const Holder& holder, int keyval) {
  if (holder.target == Target::communicator && PredefinedAttributes::has(keyval))
    return AttributeValue(&predefined[keyval]);
  SHOAL_LET(found, find(holder.target, keyval));
  const Attribute* attribute = find_attribute(holder, found);
  return attribute ? AttributeValue(attribute->value) : std::nullopt;
}

Error Keyvals::erase(const Holder& holder, int keyval) {
  SHOAL_LET(found, find(holder.target, keyval));
  return delete_attribute(holder, found);
}

Result<Keyval*> Keyvals::find(Target target, int keyval) const {
  if (target == Target::communicator && PredefinedAttributes::has(keyval))
    return fail(ErrorClass::keyval, "keyval is predefined, so its attribute can only be read");
  const bool in_table = keyval >= kFirst && keyval - kFirst < std::ssize(slots_);
  Keyval* found = in_table ? slots_[keyval - kFirst] : nullptr;
  if (!found) return fail(ErrorClass::keyval, "keyval = {} was never created, or has been freed", keyval);
  if (found->target != target)
    return fail(ErrorClass::keyval, "keyval = {} was created for another kind of object", keyval);
  return found;
}

Error copy_attributes(const Holder& from, const Holder& to) {
  if (!from.attributes) return {};
  const std::vector<Attribute> before = list_of(from);
  for (const Attribute& listed : before) {
    const Keyval& keyval = *listed.keyval;
    const Attribute* attribute = find_attribute(from, &keyval);
    if (!attribute || !keyval.copy) continue;
    AttributeValue copy;
    if (Error error = keyval.copy(from.object, keyval.number, attribute->value, copy)) {
      // The copy's failure is the one to report, so an attribute that refuses to go is dropped.
      while (delete_attributes(to)) list_of(to).pop_back();
      return error;
    }
    if (copy) list_of(to).push_back({listed.keyval, *copy});
  }
  return {};
}

Error delete_attributes(const Holder& holder) {
  if (!holder.attributes) return {};
  const Ref<Object> alive(&holder.object);
  std::vector<Attribute>& list = list_of(holder);
  while (true) {
    const auto newest =
        std::find_if(list.rbegin(), list.rend(), [](const Attribute& a) { return !a.leaving; });
    if (newest == list.rend()) return {};
    SHOAL_TRY(delete_attribute(holder, Ref<Keyval>(newest->keyval)));
  }
}

}  // namespace shoal
