#include "datatype/type_map.hpp"

#include <algorithm>

namespace shoal {
namespace {

Bytes lowest(const List& values) {
  return values.empty() ? 0 : *std::min_element(values.begin(), values.end());
}
Bytes highest(const List& values) {
  return values.empty() ? 0 : *std::max_element(values.begin(), values.end());
}

List operator+(List a, const List& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

constexpr ArrayConstants kAbi;

class Generator {
 public:
  Generator(Random& random, const Builtins& types) : random_(random), types_(types) {}

  Sample any(int depth) {
    if (depth == 0 || random_.one_in(8)) return named();
    Sample old = any(depth - 1);
    if (old.map.entries.size() > 100 || std::abs(old.map.extent()) > 4000) return old;
    Sample made;
    made.form = random_.one_in(3) ? Form::large : Form::plain;
    made.combiner = static_cast<Combiner>(random_.between(int(Combiner::dup), int(Combiner::darray)));
    if (random_.one_in(8)) made.combiner = Combiner::resized;
    if (random_.one_in(8)) made.combiner = Combiner::struct_;
    made.contents.datatypes = {old.type};
    made.recipe = old.recipe;
    switch (made.combiner) {
      case Combiner::dup:
        made.form = Form::plain;
        made.type = must(type_dup(*old.type));
        made.map = old.map;
        break;
      case Combiner::contiguous:
        contiguous(made, old);
        break;
      case Combiner::vector:
      case Combiner::hvector:
        vector(made, old);
        break;
      case Combiner::struct_:
        structure(made, old, depth);
        break;
      case Combiner::subarray:
        subarray(made, old);
        break;
      case Combiner::darray:
        darray(made, old);
        break;
      case Combiner::resized:
        resized(made, old);
        break;
      default:
        indexed(made, old);
    }
    std::string arguments;
    for (const int value : made.contents.integers) arguments += text("{} ", value);
    for (const Bytes value : made.contents.addresses + made.contents.large_counts)
      arguments += text("{} ", value);
    made.recipe = text("combiner{}({}of {})", int(made.combiner), arguments, made.recipe);
    return made;
  }

 private:
  Sample named() {
    struct Choice {
      Builtin builtin;
      std::vector<TypeMap::Entry> entries;
    };
    const Choice choices[] = {
        {Builtin::char_, {{0, 1}}},
        {Builtin::short_, {{0, 2}}},
        {Builtin::int_, {{0, 4}}},
        {Builtin::double_, {{0, 8}}},
        {Builtin::integer16, {{0, 16}}},
        {Builtin::double_int, {{0, 8}, {8, 4}}},
        {Builtin::short_int, {{0, 2}, {4, 4}}},
    };
    const Choice choice = random_.pick(choices);
    return {&types_[choice.builtin], {.entries = choice.entries}, types_[choice.builtin].name()};
  }

  Sample marker() {
    if (random_.one_in(2)) return {&types_[Builtin::lb], {.lb_markers = {0}}, "MPI_LB"};
    return {&types_[Builtin::ub], {.ub_markers = {0}}, "MPI_UB"};
  }

  Count few() { return random_.one_in(20) ? 0 : random_.between(1, 4); }
  Count some() { return random_.one_in(4) ? random_.between(5, 24) : few(); }

  static void expect(Sample& made, const List& integers, const List& addresses, const List& large_integers,
                     const List& large_counts) {
    const bool large = made.form == Form::large;
    for (const std::int64_t value : large ? large_integers : integers)
      made.contents.integers.push_back(int(value));
    (large ? made.contents.large_counts : made.contents.addresses) = large ? large_counts : addresses;
  }
  static void expect(Sample& made, const List& integers, const List& addresses) {
    expect(made, integers, addresses, {}, integers + addresses);
  }

  void contiguous(Sample& made, const Sample& old) {
    const Count count = some();
    made.type = must(type_contiguous(made.form, count, *old.type));
    made.map.append(old.map, 0, count);
    expect(made, {count}, {});
  }

  void vector(Sample& made, const Sample& old) {
    const Count count = some(), length = few();
    const bool bytes = made.combiner == Combiner::hvector;
    const Count stride = bytes ? random_.between(-50, 100) : random_.between(-5, 6);
    made.type = must((bytes ? type_hvector : type_vector)(made.form, count, length, stride, *old.type));
    for (Count i = 0; i < count; ++i)
      made.map.append(old.map, i * stride * (bytes ? 1 : old.map.extent()), length);
    bytes ? expect(made, {count, length}, {stride}) : expect(made, {count, length, stride}, {});
  }

  void indexed(Sample& made, const Sample& old) {
    const bool bytes = made.combiner == Combiner::hindexed || made.combiner == Combiner::hindexed_block;
    const bool block = made.combiner == Combiner::indexed_block || made.combiner == Combiner::hindexed_block;
    const Count count = some(), common = few(), row = random_.between(1, 4);
    const bool regular = random_.one_in(3);
    List lengths, displacements;
    for (Count i = 0, end = random_.between(-4, 4); i < count; ++i) {
      lengths.push_back(block || regular ? common : few());
      const Count index = regular ? i / row * 23 + i % row * 5 : end + random_.between(0, 2);
      displacements.push_back(random_.one_in(20) ? random_.between(-20, 20)
                                                 : index * (bytes ? old.map.extent() : 1));
      end = index + lengths[i];
      made.map.append(old.map, displacements[i] * (bytes ? 1 : old.map.extent()), lengths[i]);
    }
    made.type = must(block ? (bytes ? type_hindexed_block : type_indexed_block)(
                                 made.form, count, common, displacements.data(), *old.type)
                           : (bytes ? type_hindexed : type_indexed)(made.form, count, lengths.data(),
                                                                    displacements.data(), *old.type));
    const List head = List{count} + (block ? List{common} : lengths);
    bytes ? expect(made, head, displacements) : expect(made, head + displacements, {});
  }

  void structure(Sample& made, const Sample& old, int depth) {
    const Count count = few();
    List lengths, displacements;
    std::vector<Datatype*> members;
    made.contents.datatypes.clear();
    made.recipe.clear();
    for (Bytes end = random_.between(-16, 16); std::ssize(members) < count;) {
      const Sample member = random_.one_in(3) ? old : random_.one_in(8) ? marker() : any(depth - 1);
      lengths.push_back(few());
      displacements.push_back(random_.one_in(2) ? end : end + random_.between(-30, 30));
      end = displacements.back() + lengths.back() * member.map.extent();
      members.push_back(member.type.get());
      made.contents.datatypes.push_back(member.type);
      made.map.append(member.map, displacements.back(), lengths.back());
      made.recipe += member.recipe + ", ";
    }
    made.type = must(type_struct(made.form, count, lengths.data(), displacements.data(), members.data()));
    expect(made, List{count} + lengths, displacements);
  }

  void resized(Sample& made, const Sample& old) {
    const Bytes lb = random_.between(-20, 20);
    const Bytes extent = random_.one_in(3) ? old.map.size() : random_.between(-20, 100);
    made.type = must(type_resized(made.form, *old.type, lb, extent));
    made.map = old.map;
    made.map.resize(lb, extent);
    expect(made, {}, {lb, extent});
  }

  // Goes through a whole array in memory order, and keeps the cells whose every index is `chosen`.
  template <class Chosen>
  static void select(Sample& made, const Sample& old, const List& sizes, int order, Chosen chosen) {
    Count cells = 1;
    for (const Count size : sizes) cells *= size;
    for (Count cell = 0; cell < cells; ++cell) {
      bool keep = true;
      Count rest = cell;
      for (std::size_t i = 0; i < sizes.size(); ++i) {
        const std::size_t dimension = order == kAbi.order_fortran ? i : sizes.size() - 1 - i;
        keep = keep && chosen(dimension, rest % sizes[dimension]);
        rest /= sizes[dimension];
      }
      if (keep) made.map.append(old.map, cell * old.map.extent(), 1);
    }
    made.map.resize(0, cells * old.map.extent());
  }

  void subarray(Sample& made, const Sample& old) {
    const int ndims = int(random_.between(1, 3));
    const int order = random_.one_in(2) ? kAbi.order_c : kAbi.order_fortran;
    List sizes, subsizes, starts;
    for (int i = 0; i < ndims; ++i) {
      sizes.push_back(random_.between(1, 6));
      subsizes.push_back(random_.one_in(30) ? 0 : random_.between(1, sizes[i]));
      starts.push_back(random_.between(0, sizes[i] - subsizes[i]));
    }
    made.type =
        must(type_subarray(made.form, ndims, sizes.data(), subsizes.data(), starts.data(), order, *old.type));
    select(made, old, sizes, order,
           [&](std::size_t i, Count at) { return at >= starts[i] && at < starts[i] + subsizes[i]; });
    expect(made, List{ndims} + sizes + subsizes + starts + List{order}, {}, {ndims, order},
           sizes + subsizes + starts);
  }

  void darray(Sample& made, const Sample& old) {
    const int ndims = int(random_.between(1, 3));
    const int order = random_.one_in(2) ? kAbi.order_c : kAbi.order_fortran;
    List gsizes, distribs, dargs, psizes, blocks, coordinates;
    int size = 1, rank = 0;
    for (int i = 0; i < ndims; ++i) {
      gsizes.push_back(random_.between(1, 24 / ndims));
      distribs.push_back(
          random_.pick(List{kAbi.distribute_none, kAbi.distribute_block, kAbi.distribute_cyclic}));
      psizes.push_back(distribs[i] == kAbi.distribute_none ? 1 : random_.between(1, 3));
      const Count extra = random_.between(0, 2);
      blocks.push_back(extra + (distribs[i] == kAbi.distribute_cyclic ? 1 : divide_up(gsizes[i], psizes[i])));
      dargs.push_back(extra == 0 || blocks[i] == kAbi.distribute_dflt_darg ? kAbi.distribute_dflt_darg
                                                                           : blocks[i]);
      if (dargs[i] == kAbi.distribute_dflt_darg) blocks[i] -= extra;
      coordinates.push_back(random_.between(0, psizes[i] - 1));
      size *= int(psizes[i]);
      rank = int(rank * psizes[i] + coordinates[i]);
    }
    made.type = must(type_darray(made.form, size, rank, ndims, gsizes.data(), distribs.data(), dargs.data(),
                                 psizes.data(), order, *old.type));
    select(made, old, gsizes, order,
           [&](std::size_t i, Count at) { return at / blocks[i] % psizes[i] == coordinates[i]; });
    const List head = {size, rank, ndims}, tail = distribs + dargs + psizes + List{order};
    expect(made, head + gsizes + tail, {}, head + tail, gsizes);
  }

  Random& random_;
  const Builtins& types_;
};

}  // namespace

Bytes TypeMap::size() const {
  Bytes total = 0;
  for (const Entry& entry : entries) total += entry.size;
  return total;
}

Bytes TypeMap::true_lb() const {
  List starts;
  for (const Entry& entry : entries) starts.push_back(entry.displacement);
  return lowest(starts);
}

Bytes TypeMap::true_ub() const {
  List stops;
  for (const Entry& entry : entries) stops.push_back(entry.displacement + entry.size);
  return highest(stops);
}

Bytes TypeMap::lb() const {
  if (!lb_markers.empty()) return lowest(lb_markers);
  return lowest(entries.empty() ? ub_markers : ub_markers + List{true_lb()});
}

Bytes TypeMap::ub() const {
  if (!ub_markers.empty()) return highest(ub_markers);
  Bytes alignment = 1;
  for (const Entry& entry : entries) alignment = std::max(alignment, entry.size);
  Bytes end = highest(ends + lb_markers + (entries.empty() ? List{} : List{true_ub()}));
  for (const Bytes start = lb(); (end - start) % alignment != 0;) ++end;
  return end;
}

void TypeMap::append(const TypeMap& part, Bytes displacement, Count length) {
  if (part.entries.empty() && part.lb_markers.empty() && part.ub_markers.empty()) return;
  const Bytes end = part.ub(), step = end - part.lb();
  for (Count i = 0; i < length; ++i, displacement += step) {
    for (const Entry& entry : part.entries)
      entries.push_back({displacement + entry.displacement, entry.size});
    for (const Bytes marker : part.lb_markers) lb_markers.push_back(displacement + marker);
    for (const Bytes marker : part.ub_markers) ub_markers.push_back(displacement + marker);
    ends.push_back(displacement + end);
  }
}

void TypeMap::resize(Bytes new_lb, Bytes new_extent) {
  lb_markers = {new_lb};
  ub_markers = {new_lb + new_extent};
}

List TypeMap::byte_displacements(Count count) const {
  List all;
  const Bytes step = extent();
  for (Count i = 0; i < count; ++i)
    for (const Entry& entry : entries)
      for (Bytes byte = 0; byte < entry.size; ++byte) all.push_back(i * step + entry.displacement + byte);
  return all;
}

Sample random_sample(Random& random, const Builtins& types, int depth) {
  return Generator(random, types).any(depth);
}

}  // namespace shoal
