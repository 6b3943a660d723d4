#include "cli/program.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <mutex>
#include <system_error>

#include "support/json.hpp"

namespace lockstep::cli {
namespace {

bool wants_json = false;
std::string out_of_memory_json;

/// The pool under test survives `std::bad_alloc`, so throwing it would turn our own lack of memory
/// into a strange run, or into a failure that does not replay.
[[noreturn]] void out_of_memory() {
  static std::mutex first_only;
  first_only.lock();
  std::fputs("lockstep: out of memory, so the command did not finish\n", stderr);
  if (wants_json) std::puts(out_of_memory_json.c_str());
  std::fflush(stdout);
  std::_Exit(exit_unfinished);
}

}  // namespace

int run(int argc, char** argv, int (*command)(const Arguments&)) {
  wants_json = std::count(argv, argv + argc, std::string_view("--json")) > 0;
  out_of_memory_json = json_text(Json{{"verdict", "unfinished"}, {"error", "out of memory"}});
  std::set_new_handler(out_of_memory);
  // If our parent ignores it, so do we, and the system then discards each child's exit status.
  std::signal(SIGCHLD, SIG_DFL);
  try {
    const auto arguments = parse_arguments(argc, argv);
    const int status = arguments ? command(*arguments) : exit_holds;
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0 || !std::cout) {
      throw std::system_error(errno, std::generic_category(), "cannot write the output");
    }
    return status;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "lockstep: %s\n", error.what());
    if (wants_json) std::puts(json_text(Json{{"error", error.what()}}).c_str());
    return exit_bad_input;
  }
}

}  // namespace lockstep::cli
