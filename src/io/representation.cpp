#include "io/representation.hpp"

#include <algorithm>

#include "datatype/external32.hpp"

namespace shoal::io {
namespace {

bool is_native(std::string_view name) { return name == "native" || name == "internal" || name == "NATIVE"; }

// Whether the constructor counts in extents of its old type, so that its distances change with that type.
bool is_portable(Combiner combiner) {
  using enum Combiner;
  return combiner != hvector && combiner != hindexed && combiner != hindexed_block && combiner != struct_ &&
         combiner != resized;
}

// A type without data is no member of its parent, but may have set the parent's bounds.
bool has_bounds_of_its_own(const Definition& type) {
  const auto marks = [](const Ref<Datatype>& old) {
    return old->size() == 0 && (old->definition().lb_marked || old->definition().ub_marked);
  };
  const auto& olds = type.contents.datatypes;
  const bool array = type.combiner == Combiner::subarray || type.combiner == Combiner::darray;
  return array || type.combiner == Combiner::resized || type.size == 0 ||
         std::any_of(olds.begin(), olds.end(), marks);
}

class Resizer {
 public:
  explicit Resizer(const Representation& representation) : representation_(representation) {}

  Result<Ref<Definition>> convert(const Definition& type) {
    if (const auto found = done_.find(&type); found != done_.end()) return found->second;
    SHOAL_LET(stored, type.predefined ? predefined(type) : derived(type));
    return done_[&type] = stored;
  }

 private:
  struct Scale {
    Bytes from = 1;
    Bytes to = 1;

    Result<Bytes> of(Bytes distance) const {
      const WideBytes scaled = from == 0 ? 0 : WideBytes{distance / from} * to;
      if (fits_64_bits(scaled)) return static_cast<Bytes>(scaled);
      return fail(ErrorClass::value_too_large, "the datatype's extent in the file does not fit 64 bits");
    }
  };

  // The parts of a pair follow each other with no padding.
  Result<Ref<Definition>> predefined(const Definition& type) {
    auto stored = make_ref<Definition>();
    if (type.basic()) {
      SHOAL_LET(size, representation_.external32 ? type.external_size : representation_.size(type.builtin));
      stored->size = stored->ub = stored->true_ub = size;
      stored->basics = 1;
      return stored;
    }
    Bytes end = 0;
    for (const Definition::Member& member : type.members) {
      SHOAL_LET(part, convert(*member.type));
      stored->members.push_back({std::exchange(end, end + part->size), 1, part});
    }
    SHOAL_TRY(stored->settle());
    return stored;
  }

  Result<Ref<Definition>> derived(const Definition& type) {
    Scale scale;
    for (const Ref<Datatype>& old : type.contents.datatypes) {
      SHOAL_LET(stored, convert(old->definition()));
      if (is_portable(type.combiner)) scale = {old->extent(), stored->extent()};
    }
    return rebuild(type, scale);
  }

  // A member that has not been converted is a dimension of an array, and has the array's scale.
  Result<Ref<Definition>> rebuild(const Definition& type, Scale scale) {
    auto stored = make_ref<Definition>();
    SHOAL_LET(stride, scale.of(type.stride));
    stored->repeats = type.repeats;
    stored->stride = stride;
    for (const Definition::Member& member : type.members) {
      const Definition& inner = *member.type;
      SHOAL_LET(part, done_.contains(&inner) ? convert(inner) : rebuild(inner, scale));
      SHOAL_LET(displacement, scale.of(member.displacement));
      stored->members.push_back({displacement, member.length, part});
    }
    SHOAL_TRY(stored->settle());
    if ((type.lb_marked || type.ub_marked) && has_bounds_of_its_own(type)) {
      SHOAL_LET(lb, scale.of(type.lb));
      SHOAL_LET(extent, scale.of(type.extent()));
      SHOAL_TRY(stored->mark_bounds(lb, extent));
    }
    return stored;
  }

  const Representation& representation_;
  std::map<const Definition*, Ref<Definition>> done_;
};

// Calls `visit(basic, count)` for each stretch of one basic type in an endless array of `type`.
template <class Visit>
void for_each_stretch(const Definition& type, Count position, Count count, const Visit& visit) {
  if (type.basic()) return visit(type, count);
  if (type.members.size() == 1) return for_each_stretch(*type.members[0].type, position, count, visit);
  for (position %= type.basics / type.repeats; count > 0;) {
    for (const Definition::Member& member : type.members) {
      const Count basics = member.length * member.type->basics;
      const Count taken = std::min(basics - position, count);
      if (taken > 0) {
        for_each_stretch(*member.type, position, taken, visit);
        if ((count -= taken) == 0) return;
      }
      position = std::max(position - basics, Count{0});
    }
  }
}

}  // namespace

NewType Representation::stored_form(const Datatype& type) const {
  SHOAL_LET(definition, Resizer(*this).convert(type.definition()));
  auto stored = make_ref<Datatype>(definition);
  stored->commit();
  return stored;
}

Result<const Representation*> Representations::find(std::string_view name) const {
  if (is_native(name)) return static_cast<const Representation*>(nullptr);
  if (const auto found = known_.find(name); found != known_.end()) return &found->second;
  return fail(ErrorClass::unsupported_datarep,
              "datarep = \"{}\" is not \"native\", \"internal\", \"external32\" or a registered name", name);
}

Error Representations::add(const std::string& name, Representation representation) {
  if (!is_native(name) && known_.emplace(name, std::move(representation)).second) return {};
  return fail(ErrorClass::dup_datarep, "datarep = \"{}\" is already defined", name);
}

void encode(const Datatype& type, Count position, Count count, const std::byte* packed, std::byte* stored) {
  for_each_stretch(type.definition(), position, count, [&](const Definition& basic, Count length) {
    to_external32(packed, length, basic, stored);
    packed += length * basic.size;
    stored += length * basic.external_size;
  });
}

void decode(const Datatype& type, Count position, Count count, std::byte* packed, const std::byte* stored) {
  for_each_stretch(type.definition(), position, count, [&](const Definition& basic, Count length) {
    from_external32(packed, length, basic, stored);
    packed += length * basic.size;
    stored += length * basic.external_size;
  });
}

}  // namespace shoal::io
