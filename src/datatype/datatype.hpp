// An MPI datatype. Its type map never changes; only its name, its attributes and whether it is committed do.
// Datatypes come from `Builtins` and from the functions of constructors.hpp.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/object.hpp"
#include "base/types.hpp"
#include "datatype/builtin.hpp"
#include "datatype/element.hpp"
#include "datatype/layout.hpp"

namespace shoal {

class Datatype;
struct Definition;

// Numbered as in the standard ABI.
// clang-format off
enum class Combiner : int {
  named = 101, dup, contiguous, vector, hvector, indexed, hindexed, indexed_block, hindexed_block, struct_,
  subarray, darray, f90_real, f90_complex, f90_integer, resized, value_index,
};
// clang-format on

// Whether a call is the plain function or its `_c` form.
enum class Form : bool { plain, large };

// What MPI_Type_get_envelope reports: the lengths of the arrays of `TypeContents`.
struct TypeEnvelope {
  Count integers = 0;
  Count addresses = 0;
  Count large_counts = 0;
  Count datatypes = 0;
  Combiner combiner = Combiner::named;
};

// A constructor's arguments, in the order of MPI_Type_get_contents.
struct TypeContents {
  std::vector<int> integers;
  std::vector<Bytes> addresses;
  std::vector<Count> large_counts;
  std::vector<Ref<Datatype>> datatypes;
};

class Datatype : public Object {
 public:
  explicit Datatype(Ref<Definition> definition);
  ~Datatype() override;

  Bytes size() const { return size_; }
  Bytes lb() const { return lb_; }
  Bytes extent() const { return extent_; }
  Bytes true_lb() const { return true_lb_; }
  Bytes true_extent() const { return true_extent_; }
  // The kind of all its data. A value-index pair is one element.
  Element element() const { return element_; }
  // Builtin::none unless this is a named datatype.
  Builtin builtin() const { return builtin_; }
  // Named, or from MPI_Type_create_f90_*: the program may not free it.
  bool predefined() const { return predefined_; }

  void commit();
  bool committed() const { return layout_ != nullptr; }

  // These four need a committed type.
  // Whether `count` elements are their own packed form, starting at true_lb().
  bool contiguous(Count count) const { return count <= contiguous_up_to_; }
  const Layout& layout() const { return *layout_; }
  // Copy bytes [offset, offset + length) of the packed form of the elements that begin at `base`.
  void pack(const std::byte* base, Bytes offset, std::byte* to, Bytes length) const {
    layout_->pack(base, offset, to, length);
  }
  void unpack(std::byte* base, Bytes offset, const std::byte* from, Bytes length) const {
    layout_->unpack(base, offset, from, length);
  }

  // MPI_Get_count and MPI_Get_elements of a message of `bytes`: kUndefined if it ends inside one.
  Count count_in(Bytes bytes) const {
    if (size_ == 0) return bytes == 0 ? 0 : kUndefined;
    return bytes % size_ == 0 ? bytes / size_ : kUndefined;
  }
  Count elements_in(Bytes bytes) const;
  // MPI_Status_set_elements: the packed size of the first `elements` basic elements.
  Result<Bytes> bytes_of_elements(Count elements) const;

  // The plain forms fail for a type that a `_c` constructor made.
  Result<TypeEnvelope> envelope(Form form) const;
  // `room` holds the lengths of the caller's arrays. Each datatype returned is predefined, or else a new
  // object without a handle or attributes, which the program must free.
  Result<TypeContents> contents(Form form, const TypeEnvelope& room) const;
  // This type as such a call hands it out.
  Ref<Datatype> twin();

  const std::string& name() const { return name_; }
  void set_name(std::string_view name) { name_ = name; }
  // For messages: the name, or failing that the constructor ("a datatype from MPI_Type_vector").
  std::string describe() const;

  Definition& definition() const { return *definition_; }

  // Kept for the layer that implements attributes.
  Ref<Object> attributes;

 private:
  // Copies of the definition's figures, so that a call's fast path touches this object alone.
  Element element_;
  Builtin builtin_;
  bool predefined_;
  Bytes size_;
  Count contiguous_up_to_ = 0;
  Bytes true_lb_;
  const Layout* layout_ = nullptr;
  Bytes extent_;
  Bytes lb_;
  Bytes true_extent_;

  Ref<Definition> definition_;
  std::string name_;
};

}  // namespace shoal
