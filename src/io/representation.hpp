// How values are written in a file, where that is not as they lie in memory: external32, or a form that the
// program has registered. Conversion goes by basic elements, so it can start and stop inside any datatype.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "datatype/builtins.hpp"
#include "datatype/constructors.hpp"

namespace shoal::io {

struct Representation {
  // `count` basic elements, from number `position` on, of the array of `type` at `base`.
  using Convert = std::function<Error(void* base, Datatype& type, Count count, void* stored, Count position)>;

  bool external32 = false;
  // The rest is the program's. Without a function, values are copied as they are in that direction.
  Convert read;
  Convert write;
  std::function<Result<Bytes>(Builtin basic)> size;

  // `type` with the sizes and displacements that it has in a file. Committed.
  NewType stored_form(const Datatype& type) const;
};

class Representations {
 public:
  // Null for the native one, and valid for good.
  Result<const Representation*> find(std::string_view name) const;
  Error add(const std::string& name, Representation representation);

 private:
  std::map<std::string, Representation, std::less<>> known_{{"external32", {.external32 = true}}};
};

// Between the packed form and external32, for `count` basic elements from number `position` on.
void encode(const Datatype& type, Count position, Count count, const std::byte* packed, std::byte* stored);
void decode(const Datatype& type, Count position, Count count, std::byte* packed, const std::byte* stored);

}  // namespace shoal::io
