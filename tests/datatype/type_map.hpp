// The reference for datatypes: a type map with every entry written out, and random types built both ways.
#pragma once

#include "datatype/fixture.hpp"

namespace shoal {

struct TypeMap {
  struct Entry {
    Bytes displacement;
    Bytes size;
  };

  std::vector<Entry> entries;  // the basic elements, in order
  List lb_markers;
  List ub_markers;
  List ends;  // where each part ends, with its padding; they count unless a marker overrides them

  Bytes size() const;
  Bytes lb() const;
  Bytes ub() const;
  Bytes extent() const { return ub() - lb(); }
  Bytes true_lb() const;
  Bytes true_ub() const;

  void append(const TypeMap& part, Bytes displacement, Count length);
  void resize(Bytes new_lb, Bytes new_extent);

  // The displacement of each packed byte of `count` elements.
  List byte_displacements(Count count) const;
};

struct Sample {
  Ref<Datatype> type;  // not committed, unless predefined
  TypeMap map;
  std::string recipe;
  // What MPI_Type_get_contents must report.
  Form form = Form::plain;
  Combiner combiner = Combiner::named;
  TypeContents contents;
};

// A type of any constructors, nested up to `depth`, with negative and zero strides, empty blocks and markers.
Sample random_sample(Random& random, const Builtins& types, int depth);

}  // namespace shoal
