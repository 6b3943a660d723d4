// Gives each run fresh globals, by copying every writable segment back.
#include <link.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "explore/memory.hpp"

namespace lockstep::explore {
namespace {

struct Saved {
  std::byte* at;
  std::vector<std::byte> bytes;
};

constinit std::vector<Saved>* saved = nullptr;
constinit std::uintptr_t base = 0;
constinit std::uintptr_t executable_start = 0;
constinit std::uintptr_t executable_end = 0;
constinit const ElfW(Dyn) * dynamic_section = nullptr;

void save(std::span<std::byte> memory) {
  saved->push_back({memory.data(), {memory.begin(), memory.end()}});
}

int save_object(dl_phdr_info* object, std::size_t /*size*/, void* /*context*/) {
  const std::span headers(object->dlpi_phdr, object->dlpi_phnum);
  const bool is_executable = dynamic_section == nullptr;  // It is listed first.
  std::uintptr_t read_only_until = 0;
  for (const auto& header : headers) {
    const std::uintptr_t start = object->dlpi_addr + header.p_vaddr;
    const auto ours = reinterpret_cast<std::uintptr_t>(&saved);
    if (ours >= start && ours < start + header.p_memsz) return 0;
    if (header.p_type == PT_GNU_RELRO) read_only_until = start + header.p_memsz;
    if (!is_executable) continue;
    base = object->dlpi_addr;
    if (header.p_type == PT_DYNAMIC) dynamic_section = reinterpret_cast<const ElfW(Dyn)*>(start);
    if (header.p_type == PT_LOAD && executable_end == 0) executable_start = start;
    if (header.p_type == PT_LOAD) executable_end = start + header.p_memsz;
  }
  if (object->dlpi_addr == getauxval(AT_BASE)) return 0;  // The loader itself.
  for (const auto& header : headers) {
    const std::uintptr_t start = std::max(object->dlpi_addr + header.p_vaddr, read_only_until);
    const std::uintptr_t end = object->dlpi_addr + header.p_vaddr + header.p_memsz;
    if (header.p_type == PT_LOAD && (header.p_flags & PF_W) != 0 && start < end) {
      save({reinterpret_cast<std::byte*>(start), end - start});
    }
  }
  return 0;
}

std::uintptr_t dynamic_entry(ElfW(Sxword) tag) {
  const ElfW(Dyn)* entry = dynamic_section;
  while (entry->d_tag != DT_NULL && entry->d_tag != tag) ++entry;
  return entry->d_un.d_val;
}

}  // namespace

void take_snapshot() {
  saved = new std::vector<Saved>();
  save(mark_heap());
  dl_iterate_phdr(save_object, nullptr);
}

void restore_snapshot() {
  for (const Saved& segment : *saved)
    std::memcpy(segment.at, segment.bytes.data(), segment.bytes.size());
  reset_heap();
}

bool is_in_executable(std::uintptr_t address) {
  return address >= executable_start && address < executable_end;
}
std::uintptr_t executable_base() { return base; }

bool executable_has_text(std::string_view text) {
  const std::span headers(reinterpret_cast<const ElfW(Phdr)*>(getauxval(AT_PHDR)),
                          getauxval(AT_PHNUM));
  return std::ranges::any_of(headers, [&](const auto& header) {
    const std::string_view bytes(reinterpret_cast<const char*>(base + header.p_vaddr),
                                 header.p_filesz);
    return header.p_type == PT_LOAD && bytes.find(text) != std::string_view::npos;
  });
}

void construct_statics(int argc, char** argv) {
  using Constructor = void (*)(int, char**, char**);
  const std::span constructors(reinterpret_cast<Constructor*>(base + dynamic_entry(DT_INIT_ARRAY)),
                               dynamic_entry(DT_INIT_ARRAYSZ) / sizeof(Constructor));
  for (const Constructor constructor : constructors) constructor(argc, argv, environ);
}

}  // namespace lockstep::explore
