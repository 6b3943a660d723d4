// The executable and its shared libraries.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::explore {

struct Extent {
  std::uintptr_t base = 0;  ///< What is added to the addresses in its file.
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;

  [[nodiscard]] bool holds(std::uintptr_t address) const { return address - start < end - start; }
};

struct Module : Extent {
  std::string path;
  std::span<const ElfW(Phdr)> segments;
  bool is_instrumented = false;
  /// The C library, the loader or the unwinder, whose locks order nothing of the program's.
  bool is_system = false;
  bool serves_only_us = false;  ///< The runtime, or a library that only the runtime needs.

  [[nodiscard]] std::string name() const { return path.substr(path.rfind('/') + 1); }
  [[nodiscard]] bool is_cpp_library() const {
    return name().starts_with("libstdc++") || name().starts_with("libc++");
  }

  // These read the module's memory, so it must still be loaded.
  [[nodiscard]] bool imports(std::string_view symbol) const;
  [[nodiscard]] bool has_text(std::string_view text) const;
  /// Its static constructors and destructor functions, as the loader would call them.
  void construct(int argc, char** argv) const;
  void destruct() const;
};

/// As they are now. The executable is first.
std::vector<Module> list_modules();

/// Call once the libraries' constructors have run. The functions below tell of that moment.
void note_modules();
const std::vector<Module>& modules();
const Module& runtime_module();
inline constinit Extent executable;
/// Null for an address in none.
const Module* module_at(std::uintptr_t address);

}  // namespace lockstep::explore
