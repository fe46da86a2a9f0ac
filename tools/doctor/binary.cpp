#include "doctor/binary.hpp"

#include <fcntl.h>
#include <gelf.h>
#include <link.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <filesystem>

#include "job/system.hpp"

extern "C" const Elf64_Ehdr __ehdr_start;  // NOLINT(bugprone-reserved-identifier): the linker's name

namespace shoal::doctor {
namespace {

// The table of a section, with the strings that it refers to.
struct Table {
  Elf* elf;
  GElf_Shdr header;
  Elf_Data* data;
  bool damaged = false;

  std::string_view string(std::size_t offset) {
    const char* found = elf_strptr(elf, header.sh_link, offset);
    damaged |= !found;
    return found ? found : "";
  }

  // Visits a list of `count` entries, each of which gives the distance to the next.
  template <class Entry, class Visit>
  void follow(Entry* (*get)(Elf_Data*, int, Entry*), GElf_Word Entry::*next, std::size_t at,
              std::size_t count, Visit visit) {
    for (Entry entry; count > 0 && !damaged; at += entry.*next, --count) {
      damaged =
          at >= data->d_size || !get(data, static_cast<int>(at), &entry) || (count > 1 && !(entry.*next));
      if (damaged) return;
      visit(entry, at);
    }
  }
};

void read_dynamic(Table& table, Binary& binary) {
  GElf_Dyn entry;
  for (int i = 0; gelf_getdyn(table.data, i, &entry) && entry.d_tag != DT_NULL; ++i) {
    if (entry.d_tag == DT_NEEDED) binary.needed.push_back(table.string(entry.d_un.d_val));
    if (entry.d_tag == DT_SONAME) binary.soname = table.string(entry.d_un.d_val);
    if (entry.d_tag == DT_RPATH) binary.rpath = table.string(entry.d_un.d_val);
    if (entry.d_tag == DT_RUNPATH) binary.runpath = table.string(entry.d_un.d_val);
    if (entry.d_tag == DT_FLAGS_1 && (entry.d_un.d_val & DF_1_PIE)) binary.is_program = true;
  }
}

void read_symbols(Table& table, Binary& binary) {
  GElf_Sym symbol;
  for (int i = 1; gelf_getsym(table.data, i, &symbol); ++i) {
    const int binding = GELF_ST_BIND(symbol.st_info);
    if (symbol.st_shndx != SHN_UNDEF && binding != STB_LOCAL)
      binary.exports.insert(table.string(symbol.st_name));
    else if (binding == STB_GLOBAL)
      binary.imports.push_back(table.string(symbol.st_name));
  }
}

void read_versions(Table& table, Binary& binary) {
  table.follow(gelf_getverdef, &GElf_Verdef::vd_next, 0, table.header.sh_info, [&](auto& version, auto at) {
    table.follow(gelf_getverdaux, &GElf_Verdaux::vda_next, at + version.vd_aux, 1,
                 [&](auto& name, auto) { binary.versions.insert(table.string(name.vda_name)); });
  });
}

void read_needed_versions(Table& table, Binary& binary) {
  table.follow(gelf_getverneed, &GElf_Verneed::vn_next, 0, table.header.sh_info, [&](auto& file, auto at) {
    auto& names = binary.needed_versions[table.string(file.vn_file)];
    table.follow(gelf_getvernaux, &GElf_Vernaux::vna_next, at + file.vn_aux, file.vn_cnt,
                 [&](auto& name, auto) {
                   if (!(name.vna_flags & VER_FLG_WEAK)) names.push_back(table.string(name.vna_name));
                 });
  });
}

// Empty for a file that this machine could load.
std::string what_else(Elf* elf, std::string_view bytes) {
  GElf_Ehdr header;
  if (bytes.empty()) return "is empty";
  if (bytes.starts_with("#!")) return "is a script; name the programs or extensions that it uses";
  if (elf_kind(elf) == ELF_K_AR) return "is a static library; name a program that was linked with it";
  if (!bytes.starts_with(ELFMAG)) return "is not a Linux program or shared library";
  if (!gelf_getehdr(elf, &header)) return "is damaged: its header cannot be read";
  if (header.e_ident[EI_CLASS] != ELFCLASS64) return "is 32-bit code, and Shoal is 64-bit";
  if (header.e_machine != __ehdr_start.e_machine || header.e_ident[EI_DATA] != __ehdr_start.e_ident[EI_DATA])
    return text("was built for another kind of processor (ELF machine {})", header.e_machine);
  if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
    return "is an object file or a core dump, and not a program or shared library";
  if (header.e_shoff == 0) return "has no table of sections, without which its symbols cannot be listed";
  return "";
}

// Returns the part that is damaged, if one is.
std::string read_parts(Elf* elf, std::string_view bytes, Binary& binary) {
  const auto holds = [&](std::size_t offset, std::size_t size) {
    return offset <= bytes.size() && size <= bytes.size() - offset;
  };
  const Elf64_Ehdr& header = *elf64_getehdr(elf);
  if (!holds(header.e_shoff, std::max<std::size_t>(header.e_shnum, 1) * sizeof(Elf64_Shdr)))
    return "it has been cut short";
  for (int i = 0; i < header.e_phnum; ++i) {
    GElf_Phdr segment;
    if (!gelf_getphdr(elf, i, &segment) || !holds(segment.p_offset, segment.p_filesz))
      return text("segment {} lies outside it", i);
    if (segment.p_type != PT_INTERP) continue;
    const std::string_view name = bytes.substr(segment.p_offset, segment.p_filesz);
    binary.interpreter = name.substr(0, name.find('\0'));
  }

  const std::map<GElf_Word, void (*)(Table&, Binary&)> readers{{SHT_DYNAMIC, read_dynamic},
                                                               {SHT_DYNSYM, read_symbols},
                                                               {SHT_GNU_verdef, read_versions},
                                                               {SHT_GNU_verneed, read_needed_versions}};
  std::size_t names = 0;
  elf_getshdrstrndx(elf, &names);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    Table table{elf};
    const char* name =
        gelf_getshdr(section, &table.header) ? elf_strptr(elf, names, table.header.sh_name) : nullptr;
    if (!name) return "its table of sections cannot be read";
    if (table.header.sh_type == SHT_NOBITS) continue;
    if (!holds(table.header.sh_offset, table.header.sh_size)) return text("section {} lies outside it", name);
    binary.sections[name] = bytes.substr(table.header.sh_offset, table.header.sh_size);
    if (!readers.contains(table.header.sh_type)) continue;
    table.data = elf_getdata(section, nullptr);
    if (table.data) readers.at(table.header.sh_type)(table, binary);
    if (!table.data || table.damaged) return text("section {} cannot be read", name);
  }
  // Some libraries can be run too, as glibc can.
  binary.is_program |= header.e_type == ET_EXEC || (!binary.interpreter.empty() && binary.soname.empty());
  return binary.sections.empty() ? "its table of sections is empty" : "";
}

}  // namespace

Result<Binary> Binary::read(const std::string& path) {
  // Opening a device or a pipe may wait, or do something.
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return system_error("cannot read " + path);
  if (!S_ISREG(status.st_mode))
    return fail(ErrorClass::bad_file, "{} is {}", path,
                S_ISDIR(status.st_mode) ? "a directory" : "not a file");
  const job::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return system_error("cannot read " + path);

  elf_version(EV_CURRENT);
  const std::shared_ptr<Elf> elf(elf_begin(file.get(), ELF_C_READ_MMAP, nullptr), elf_end);
  if (!elf) return fail(ErrorClass::bad_file, "{} is damaged: {}", path, elf_errmsg(-1));
  std::size_t size = 0;
  const char* start = elf_rawfile(elf.get(), &size);
  const std::string_view bytes(start, start ? size : 0);
  if (const std::string what = what_else(elf.get(), bytes); !what.empty())
    return fail(ErrorClass::bad_file, "{} {}", path, what);

  Binary binary{.path = path,
                .real_path = std::filesystem::canonical(path),
                .is_setuid = (status.st_mode & (S_ISUID | S_ISGID)) != 0,
                .has_capabilities = fgetxattr(file.get(), "security.capability", nullptr, 0) > 0,
                .mapping = elf};
  if (const std::string damage = read_parts(elf.get(), bytes, binary); !damage.empty())
    return fail(ErrorClass::bad_file, "{} is damaged: {}", path, damage);
  return binary;
}

}  // namespace shoal::doctor
