#include "explore/host/placement.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "explore/host/real_call.hpp"

namespace lockstep::explore {
namespace {

// Nothing here calls a function of strings: ours finds no original if the runtime is out of place.
using namespace std::string_view_literals;

void write_raw(int file, std::string_view text) {
  real_call(SYS_write, file, text.data(), text.size());
}

bool json_is_wanted() {
  constexpr auto wanted = std::to_array("LOCKSTEP_JSON=1");
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (std::mismatch(wanted.begin(), wanted.end(), *entry).first == wanted.end()) return true;
  }
  return false;
}

bool is_ours(const char* symbol) {
  Dl_info found{};
  Dl_info own{};
  dladdr(dlsym(RTLD_DEFAULT, symbol), &found);
  dladdr(reinterpret_cast<void*>(&is_ours), &own);
  return found.dli_fbase == own.dli_fbase;
}

}  // namespace

void give_up(int status, std::string_view message) {
  for (const std::string_view part : {{"lockstep: "}, message, {"\n"}})
    write_raw(STDERR_FILENO, part);
  if (json_is_wanted()) {
    write_raw(STDOUT_FILENO,
              status == 3 ? R"({"verdict":"unfinished","error":")"sv : R"({"error":")"sv);
    write_raw(STDOUT_FILENO, message);
    write_raw(STDOUT_FILENO, "\"}\n");
  }
  for (;;) real_call(SYS_exit_group, status);
}

[[gnu::constructor]] void require_first_place() {
  if (!is_ours("__tsan_read4")) {
    give_up(2,
            "the program is also linked with ThreadSanitizer's own runtime. Give -fsanitize=thread "
            "when compiling, and not when linking");
  }
  if (!is_ours("__libc_start_main") || !is_ours("pthread_create")) {
    give_up(
        2,
        "the C library or a sanitizer comes before liblockstep_explore.so, so the program would "
        "run unseen. Put -llockstep_explore before -lc, and link with no -fsanitize");
  }
  if (!is_ours("malloc") || !is_ours("free")) {
    give_up(
        2,
        "the program has a malloc of its own, which hides ours. Link without that allocator, or "
        "put -llockstep_explore before it");
  }
}

}  // namespace lockstep::explore
