#include "explore/host/symbols.hpp"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <memory>

namespace lockstep::explore {
namespace {

/// Rust's names are mangled as C++'s are, with a hash at the end and codes for punctuation.
std::string without_rust_codes(std::string name) {
  constexpr std::size_t hash_size = 19;
  const std::size_t hash = name.size() - hash_size;
  if (name.size() <= hash_size || name.compare(hash, 3, "::h") != 0 ||
      name.find_first_not_of("0123456789abcdef", hash + 3) != std::string::npos)
    return name;
  name.erase(hash);
  constexpr std::array<std::pair<std::string_view, std::string_view>, 17> codes{{{"_$LT$", "<"},
                                                                                 {"_$u7b$", "{"},
                                                                                 {"$LT$", "<"},
                                                                                 {"$GT$", ">"},
                                                                                 {"$LP$", "("},
                                                                                 {"$RP$", ")"},
                                                                                 {"$RF$", "&"},
                                                                                 {"$BP$", "*"},
                                                                                 {"$C$", ","},
                                                                                 {"$u20$", " "},
                                                                                 {"$u27$", "'"},
                                                                                 {"$u2b$", "+"},
                                                                                 {"$u5b$", "["},
                                                                                 {"$u5d$", "]"},
                                                                                 {"$u7b$", "{"},
                                                                                 {"$u7d$", "}"},
                                                                                 {"..", "::"}}};
  for (const auto& [code, text] : codes) {
    for (std::size_t at = 0; (at = name.find(code, at)) != std::string::npos;)
      name.replace(at, code.size(), text);
  }
  return name;
}

std::string demangled(const char* name) {
  if (name == nullptr) return "";
  // A C name such as `m` would be read as a type.
  if (!std::string_view(name).starts_with("_Z")) return name;
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(name, nullptr, nullptr, nullptr), std::free);
  return text ? without_rust_codes(text.get()) : name;
}

const char* text_of(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
}

Dwarf_Word number_in(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&entry, name, &attribute), &number);
  return number;
}

/// Entries by the addresses that they cover. libdw's own index needs a table that Clang leaves out.
class Ranges {
 public:
  void add(Dwarf_Die& entry) {
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (std::ptrdiff_t at = 0; (at = dwarf_ranges(&entry, at, &base, &start, &end)) > 0;) {
      // The linker leaves code that it has dropped at address 0.
      if (start != 0) by_start_.try_emplace(start, end, entry);
    }
  }

  Dwarf_Die* at(Dwarf_Addr address) {
    auto found = by_start_.upper_bound(address);
    if (found == by_start_.begin()) return nullptr;
    --found;
    return address < found->second.first ? &found->second.second : nullptr;
  }

 private:
  std::map<Dwarf_Addr, std::pair<Dwarf_Addr, Dwarf_Die>> by_start_;
};

/// Appends the inlined calls in `scope` that hold `address`, outermost first.
void add_inlined(Dwarf_Die scope, Dwarf_Addr address, std::vector<Dwarf_Die>& calls) {
  Dwarf_Die child;
  for (int end = dwarf_child(&scope, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    const int tag = dwarf_tag(&child);
    if ((tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block) ||
        dwarf_haspc(&child, address) <= 0)
      continue;
    if (tag == DW_TAG_inlined_subroutine) calls.push_back(child);
    return add_inlined(child, address, calls);
  }
}

/// One module's file. Its addresses are those in the file.
class DebugFile {
 public:
  explicit DebugFile(const Module& module) : name_(module.name()) {
    // Separate debugging files are looked for by build ID on this machine, and on no server.
    static const Dwfl_Callbacks callbacks{.find_elf = nullptr,
                                          .find_debuginfo = dwfl_build_id_find_debuginfo,
                                          .section_address = nullptr,
                                          .debuginfo_path = nullptr};
    Dwfl* session = dwfl_begin(&callbacks);
    file_ =
        dwfl_report_elf(session, name_.c_str(), module.path.c_str(), -1, 0, /*add_p_vaddr=*/true);
    dwfl_report_end(session, nullptr, nullptr);
    if (file_ == nullptr || module.is_system) return;
    Dwarf_Addr bias = 0;
    for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(file_, unit, &bias)) != nullptr;)
      units_.add(*unit);
  }

  const std::vector<Frame>& frames_at(Dwarf_Addr address) {
    const auto [entry, is_new] = frames_.try_emplace(address);
    if (is_new) entry->second = read_frames(address);
    return entry->second;
  }

  std::optional<Symbols::Variable> variable_at(Dwarf_Addr address) {
    GElf_Off offset = 0;
    GElf_Sym symbol{};
    const char* name = file_ == nullptr ? nullptr
                                        : dwfl_module_addrinfo(file_, address, &offset, &symbol,
                                                               nullptr, nullptr, nullptr);
    if (name == nullptr || offset >= symbol.st_size) return std::nullopt;
    // Without the version of a library's variable that the linker has copied.
    const std::string whole = name;
    return {{demangled(whole.substr(0, whole.find('@')).c_str()), offset}};
  }

 private:
  Dwarf_Die* function_at(Dwarf_Die& unit, Dwarf_Addr address) {
    const auto [functions, is_new] = functions_.try_emplace(dwarf_dieoffset(&unit));
    const auto add = [](Dwarf_Die* function, void* to) {
      static_cast<Ranges*>(to)->add(*function);
      return int{DWARF_CB_OK};
    };
    if (is_new) dwarf_getfuncs(&unit, add, &functions->second, 0);
    return functions->second.at(address);
  }

  std::vector<Frame> read_frames(Dwarf_Addr address) {
    const auto symbol = [&] {
      return demangled(file_ != nullptr ? dwfl_module_addrname(file_, address) : nullptr);
    };
    Dwarf_Die* unit = units_.at(address);
    Dwarf_Die* function = unit != nullptr ? function_at(*unit, address) : nullptr;
    if (function == nullptr) return {{symbol(), "", 0, name_}};
    std::vector<Dwarf_Die> calls{*function};
    add_inlined(*function, address, calls);

    const char* folder = text_of(*unit, DW_AT_comp_dir);
    Dwarf_Files* files = nullptr;
    dwarf_getsrcfiles(unit, &files, nullptr);
    Dwarf_Line* row = dwarf_getsrc_die(unit, address);
    const char* file = dwarf_linesrc(row, nullptr, nullptr);
    int line = 0;
    dwarf_lineno(row, &line);
    std::vector<Frame> frames;
    for (; !calls.empty(); calls.pop_back()) {
      Dwarf_Die& call = calls.back();
      std::string name = demangled(text_of(call, DW_AT_linkage_name));
      if (name.empty() && calls.size() == 1) name = symbol();
      // Rust's newer mangling begins with _R.
      if (name.empty() || name.starts_with("_R")) name = demangled(text_of(call, DW_AT_name));
      const auto path =
          std::filesystem::path(folder != nullptr ? folder : "") / (file != nullptr ? file : "");
      frames.push_back({name, path.lexically_normal(), static_cast<std::uint32_t>(line), name_});
      file = dwarf_filesrc(files, number_in(call, DW_AT_call_file), nullptr, nullptr);
      line = static_cast<int>(number_in(call, DW_AT_call_line));
    }
    return frames;
  }

  std::string name_;
  Dwfl_Module* file_ = nullptr;
  Ranges units_;
  std::map<Dwarf_Off, Ranges> functions_;
  std::map<Dwarf_Addr, std::vector<Frame>> frames_;
};

DebugFile& debug_file(const Module& module) {
  static auto* const files = new std::map<std::string, DebugFile>();
  return files->try_emplace(module.path, module).first->second;
}

}  // namespace

bool Frame::is_systems() const {
  const auto begins = [&](const char* start) { return file.starts_with(start); };
  const auto has = [&](const char* part) { return file.find(part) != std::string::npos; };
  return line == 0 ||
         std::ranges::any_of(std::array{"/usr/include/", "/usr/lib", "/usr/local/include/",
                                        "/rustc/", "/rust/deps/", "/usr/src/rustc-"},
                             begins) ||
         std::ranges::any_of(std::array{"/include/c++/", "/.cargo/registry/", "/rustlib/"}, has);
}

bool Frame::is_users() const {
  const bool is_pools =
      file.find("/include/lockstep/") != std::string::npos ||
      (file.find("/src/lockstep/") != std::string::npos && file.ends_with(".hpp"));
  // The compiler gives the function that calls a file's static constructors its last line.
  return !is_systems() && !is_pools && !is_wrapper && !function.starts_with("_GLOBAL__sub_I");
}

std::string Frame::source() const {
  return std::filesystem::path(file).filename().string() + ':' + std::to_string(line);
}

std::string Frame::path() const {
  std::error_code gone;
  const std::string folder = std::filesystem::current_path(gone) / "";
  return file.starts_with(folder) ? file.substr(folder.size()) : file;
}

std::vector<Frame> Symbols::frames(const Stack& stack) const {
  std::vector<Frame> all;
  for (const std::uintptr_t address : stack) {
    for (const Module& module : modules_) {
      if (!module.holds(address)) continue;
      const std::vector<Frame>& frames = debug_file(module).frames_at(address - module.base);
      all.insert(all.end(), frames.begin(), frames.end());
    }
  }
  return all;
}

std::optional<Symbols::Variable> Symbols::variable_at(std::uintptr_t address) const {
  for (const Module& module : modules_) {
    if (module.holds(address)) return debug_file(module).variable_at(address - module.base);
  }
  return std::nullopt;
}

}  // namespace lockstep::explore
