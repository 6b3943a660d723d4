#include "explore/host/modules.hpp"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <ranges>
#include <set>

#include "explore/host/mode.hpp"

namespace lockstep::explore {
namespace {

constinit const std::vector<Module>* at_start = nullptr;
constinit const Module* ours = nullptr;

std::vector<std::uintptr_t> dynamic_entries(const Module& module, ElfW(Sxword) tag) {
  const InMode in_runtime;
  std::vector<std::uintptr_t> values;
  for (const auto& segment : module.segments) {
    if (segment.p_type != PT_DYNAMIC) continue;
    const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(module.base + segment.p_vaddr);
    for (; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) values.push_back(entry->d_un.d_val);
    }
  }
  return values;
}

std::uintptr_t dynamic_entry(const Module& module, ElfW(Sxword) tag) {
  const auto values = dynamic_entries(module, tag);
  return values.empty() ? 0 : values.front();
}

/// The loader adds the base to some entries, and not to others.
template <class T>
const T* table_of(const Module& module, ElfW(Sxword) tag) {
  const std::uintptr_t value = dynamic_entry(module, tag);
  return reinterpret_cast<const T*>(module.holds(value) ? value : module.base + value);
}

template <class T>
std::span<const T> array_of(const Module& module, ElfW(Sxword) tag, ElfW(Sxword) size_tag) {
  return {table_of<T>(module, tag), dynamic_entry(module, size_tag) / sizeof(T)};
}

/// Adds the libraries that `module` needs, and those that they need, but not through the runtime.
void add_needed(const std::vector<Module>& all, const Module& module,
                std::set<const Module*>& needed) {
  for (const std::uintptr_t offset : dynamic_entries(module, DT_NEEDED)) {
    const std::string name =
        std::filesystem::path(table_of<char>(module, DT_STRTAB) + offset).filename();
    const auto found = std::ranges::find(all, name, &Module::name);
    if (found != all.end() && !found->holds(number_of(&at_start)) && needed.insert(&*found).second)
      add_needed(all, *found, needed);
  }
}

std::span<const ElfW(Phdr)> segments_of(const link_map& object) {
  if (object.l_prev == nullptr)
    return {reinterpret_cast<const ElfW(Phdr)*>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
  const auto& header = *reinterpret_cast<const ElfW(Ehdr)*>(object.l_addr);
  return {reinterpret_cast<const ElfW(Phdr)*>(object.l_addr + header.e_phoff), header.e_phnum};
}

Module module_of(const link_map& object) {
  Module module{{.base = object.l_addr, .start = UINTPTR_MAX},
                object.l_prev == nullptr ? std::filesystem::read_symlink("/proc/self/exe").string()
                                         : object.l_name,
                segments_of(object)};
  for (const auto& segment : module.segments) {
    if (segment.p_type != PT_LOAD) continue;
    module.start = std::min(module.start, module.base + segment.p_vaddr);
    module.end = std::max(module.end, module.base + segment.p_vaddr + segment.p_memsz);
  }
  module.is_instrumented = module.imports("__tsan_init");
  for (const char* start :
       {"libc.so", "libm.so", "libpthread.so", "ld-linux", "libgcc_s.so", "libunwind.so"})
    module.is_system = module.is_system || module.name().starts_with(start);
  return module;
}

}  // namespace

bool Module::imports(std::string_view symbol) const {
  const auto* symbols = table_of<ElfW(Sym)>(*this, DT_SYMTAB);
  const auto* names = table_of<char>(*this, DT_STRTAB);
  const auto is_it = [&](const ElfW(Rela) & relocation) {
    const auto& used = symbols[ELF64_R_SYM(relocation.r_info)];
    return used.st_shndx == SHN_UNDEF && names + used.st_name == symbol;
  };
  return std::ranges::any_of(array_of<ElfW(Rela)>(*this, DT_JMPREL, DT_PLTRELSZ), is_it) ||
         std::ranges::any_of(array_of<ElfW(Rela)>(*this, DT_RELA, DT_RELASZ), is_it);
}

bool Module::has_text(std::string_view text) const {
  return std::ranges::any_of(segments, [&](const auto& segment) {
    return segment.p_type == PT_LOAD &&
           memmem(reinterpret_cast<const void*>(base + segment.p_vaddr), segment.p_filesz,
                  text.data(), text.size()) != nullptr;
  });
}

void Module::construct(int argc, char** argv) const {
  using Constructor = void (*)(int, char**, char**);
  for (const Constructor call : array_of<Constructor>(*this, DT_INIT_ARRAY, DT_INIT_ARRAYSZ))
    call(argc, argv, environ);
}

void Module::destruct() const {
  using Destructor = void (*)();
  for (const Destructor call :
       std::views::reverse(array_of<Destructor>(*this, DT_FINI_ARRAY, DT_FINI_ARRAYSZ)))
    call();
}

std::vector<Module> list_modules() {
  std::vector<Module> all;
  // Not with `dl_iterate_phdr`, whose lock may belong to a thread that will never run again.
  for (const link_map* object = _r_debug.r_map; object != nullptr; object = object->l_next) {
    if (object->l_addr != getauxval(AT_SYSINFO_EHDR)) all.push_back(module_of(*object));
  }
  const Module& runtime =
      *std::ranges::find_if(all, [](const Module& one) { return one.holds(number_of(&at_start)); });
  std::set<const Module*> needed_by_us{&runtime};
  add_needed(all, runtime, needed_by_us);
  std::set<const Module*> needed_by_others;
  for (const Module& module : all) {
    if (!needed_by_us.contains(&module)) add_needed(all, module, needed_by_others);
  }
  for (Module& module : all)
    module.serves_only_us = needed_by_us.contains(&module) && !needed_by_others.contains(&module);
  return all;
}

void note_modules() {
  at_start = new std::vector(list_modules());
  executable = static_cast<const Extent&>(at_start->front());
  ours = module_at(number_of(&at_start));
}

const std::vector<Module>& modules() { return *at_start; }
const Module& runtime_module() { return *ours; }

const Module* module_at(std::uintptr_t address) {
  for (const Module& module : *at_start) {
    if (module.holds(address)) return &module;
  }
  return nullptr;
}

void* next_symbol(const char* name) {
  const InMode in_runtime;
  void* const found = dlsym(RTLD_NEXT, name);
  if (found == nullptr) dlerror();  // NOLINT(concurrency-mt-unsafe): the error is not the program's
  return found;
}

}  // namespace lockstep::explore
