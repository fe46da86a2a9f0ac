// Reads the library names in an ELF file's dynamic section. It calls no library, because the auditor has
// none.
#pragma once

#include <elf.h>

namespace shoal::audit {

inline constexpr int kMaxName = 128;

// Whether `accept(name)` holds for any entry of the given kind, DT_SONAME or DT_NEEDED. `read` works as
// pread() does, on the file. Longer names are cut short, and a file that is not 64-bit ELF has no names.
template <class Read, class Accept>
bool any_dynamic_name(Read read, Elf64_Sxword tag, Accept accept) {
  const auto load = [&](auto& into, Elf64_Off offset) {
    return read(&into, sizeof into, offset) == long{sizeof into};
  };
  Elf64_Ehdr header;
  if (!load(header, 0) || header.e_ident[EI_MAG0] != ELFMAG0 || header.e_ident[EI_MAG1] != ELFMAG1 ||
      header.e_ident[EI_CLASS] != ELFCLASS64)
    return false;

  Elf64_Phdr segment;
  const auto find_segment = [&](auto matches) {
    for (int i = 0; i < header.e_phnum && load(segment, header.e_phoff + i * sizeof segment); ++i)
      if (matches()) return true;
    return false;
  };
  if (!find_segment([&] { return segment.p_type == PT_DYNAMIC; })) return false;

  const Elf64_Off table = segment.p_offset;
  Elf64_Dyn entry;
  const auto find_entry = [&](auto matches) {
    for (Elf64_Off at = table; load(entry, at) && entry.d_tag != DT_NULL; at += sizeof entry)
      if (matches()) return true;
    return false;
  };
  if (!find_entry([&] { return entry.d_tag == DT_STRTAB; })) return false;

  const Elf64_Addr address = entry.d_un.d_ptr;
  if (!find_segment(
          [&] { return segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz; }))
    return false;
  const Elf64_Off strings = address - segment.p_vaddr + segment.p_offset;
  return find_entry([&] {
    char name[kMaxName];
    const long length = entry.d_tag == tag ? read(name, sizeof name - 1, strings + entry.d_un.d_val) : 0;
    if (length <= 0) return false;
    name[length] = '\0';
    return accept(name);
  });
}

}  // namespace shoal::audit
