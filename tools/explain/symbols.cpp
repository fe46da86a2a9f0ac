#include "explain/symbols.hpp"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <algorithm>
#include <cstdlib>
#include <map>

namespace shoal::explain {
namespace {

using diagnosis::Address;
using diagnosis::Frame;

template <class T>
using Allocated = std::unique_ptr<T, decltype(&std::free)>;

std::string base_name(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

// The C++ bindings of the other MPIs are inline functions in their headers.
bool is_mpi_header(std::string_view path) { return path.ends_with("/mpicxx.h") || path.ends_with("_inln.h"); }

Dwarf_Word number_in(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&die, name, &attribute), &value);
  return value;
}

// One executable or library, at the addresses that its file gives.
class File {
 public:
  explicit File(const std::string& path)
      : name_(base_name(path)), plumbing_(name_.starts_with("libmpi") || name_.starts_with("libshoal")) {
    module_ = dwfl_report_elf(session_.get(), name_.c_str(), path.c_str(), -1, 0, true);
    dwfl_report_end(session_.get(), nullptr, nullptr);
    if (module_) list_functions();
  }

  const std::vector<Frame>& frames(Address address) {
    const auto [known, fresh] = frames_.try_emplace(address);
    if (fresh) known->second = look_up(address);
    return known->second;
  }

 private:
  struct Function {
    Address start;
    Address end;
    bool global;  // of several names for one function, such a one is shown
    const char* name;
  };

  // libdw would read all symbols for each address, and a profile has hundreds.
  void list_functions() {
    for (int i = dwfl_module_getsymtab(module_); i-- > 0;) {
      GElf_Sym symbol{};
      GElf_Addr start = 0;
      const char* name = dwfl_module_getsym_info(module_, i, &symbol, &start, nullptr, nullptr, nullptr);
      if (name && symbol.st_size > 0 && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
        functions_.push_back(
            {start, start + symbol.st_size, GELF_ST_BIND(symbol.st_info) == STB_GLOBAL, name});
    }
    std::stable_sort(functions_.begin(), functions_.end(), [](const Function& a, const Function& b) {
      return std::pair(a.start, a.global) < std::pair(b.start, b.global);
    });
  }

  Frame frame(std::string function, const char* source = nullptr, Dwarf_Word line = 0) const {
    if (!source || line == 0) return {std::move(function), "", name_, plumbing_};
    return {std::move(function), text("{}:{}", base_name(source), line), name_,
            plumbing_ || is_mpi_header(source)};
  }

  std::vector<Frame> look_up(Address address) const {
    if (!module_) return {frame("")};
    // It belongs to something that was loaded after the rank last listed its modules.
    if (dwfl_addrmodule(session_.get(), address) != module_) return {};
    const auto after = std::partition_point(functions_.begin(), functions_.end(),
                                            [&](const Function& known) { return known.start <= address; });
    const bool inside = after != functions_.begin() && address < after[-1].end;
    const std::string function = demangled(inside ? after[-1].name : nullptr);
    // Unit by unit, because Clang writes no index of their addresses.
    Dwarf_Addr bias = 0;
    for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module_, unit, &bias)) != nullptr;)
      if (dwarf_haspc(unit, address - bias) > 0) return frames_in(*unit, address - bias, function);
    return {frame(function)};
  }

  std::vector<Frame> frames_in(Dwarf_Die& unit, Address address, const std::string& function) const {
    Dwarf_Line* row = dwarf_getsrc_die(&unit, address);
    const char* source = dwarf_linesrc(row, nullptr, nullptr);
    int first_line = 0;
    dwarf_lineno(row, &first_line);
    Dwarf_Word line = first_line;

    Dwarf_Files* sources = nullptr;
    dwarf_getsrcfiles(&unit, &sources, nullptr);
    std::vector<Frame> found;
    for (Dwarf_Die& scope : plumbing_ ? std::vector<Dwarf_Die>() : scopes_at(unit, address)) {
      if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine) continue;
      found.push_back(frame(demangled(dwarf_diename(&scope)), source, line));
      source = dwarf_filesrc(sources, number_in(scope, DW_AT_call_file), nullptr, nullptr);
      line = number_in(scope, DW_AT_call_line);
    }
    found.push_back(frame(function, source, line));
    return found;
  }

  // The innermost first. The first query's own list leaves an inlined function for where it was declared.
  static std::vector<Dwarf_Die> scopes_at(Dwarf_Die& unit, Address address) {
    Dwarf_Die* list = nullptr;
    if (dwarf_getscopes(&unit, address, &list) <= 0) return {};
    const Allocated<Dwarf_Die> innermost(list, std::free);
    const int count = dwarf_getscopes_die(innermost.get(), &list);
    if (count <= 0) return {};
    const Allocated<Dwarf_Die> chain(list, std::free);
    return {list, list + count};
  }

  static constexpr Dwfl_Callbacks kCallbacks{dwfl_build_id_find_elf, dwfl_standard_find_debuginfo,
                                             dwfl_offline_section_address, nullptr};

  std::string name_;
  bool plumbing_;
  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_{dwfl_begin(&kCallbacks), dwfl_end};
  Dwfl_Module* module_;
  std::vector<Function> functions_;  // by address
  std::map<Address, std::vector<Frame>> frames_;
};

}  // namespace

std::string demangled(const char* symbol) {
  if (!symbol) return "";
  const Allocated<char> plain(std::string_view(symbol).starts_with("_Z")
                                  ? abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr)
                                  : nullptr,
                              std::free);
  const std::string name = plain ? plain.get() : symbol;
  return name.substr(0, name.find('@'));
}

diagnosis::Symbolizer make_symbolizer() {
  // A report must not wait for a server.
  unsetenv("DEBUGINFOD_URLS");
  return [files = std::make_shared<std::map<std::string, File>>()](const diagnosis::Snapshot& rank,
                                                                   Address address) {
    const diagnosis::Module* nearest = nullptr;
    for (const diagnosis::Module& module : rank.modules)
      if (module.bias <= address && (!nearest || module.bias > nearest->bias)) nearest = &module;
    std::vector<Frame> frames;
    if (nearest)
      frames = files->try_emplace(nearest->path, nearest->path).first->second.frames(address - nearest->bias);
    for (Frame& frame : frames) frame.offset = address - nearest->bias;
    if (frames.empty()) frames.push_back({.module = text("{:#x}", address)});
    return frames;
  };
}

}  // namespace shoal::explain
