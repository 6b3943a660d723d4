// `lockstep explore`: builds the program if it is given as source, and starts it. The runtime that
// is linked into it does the search, and is told what to do through the environment.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

#include "cli/commands.hpp"
#include "cli/program.hpp"
#include "support/child.hpp"
#include "support/input_error.hpp"
#include "support/text.hpp"
#include "support/text_file.hpp"

namespace lockstep::cli {
namespace {

namespace fs = std::filesystem;
using check::InputError;
using process::Command;

fs::path prefix() { return data_folder().parent_path().parent_path(); }

bool is_c(const fs::path& file) { return file.extension() == ".c"; }

bool is_source(const fs::path& file) {
  const std::string ending = check::lower_case(file.extension().string());
  return ending == ".c" || ending == ".cpp" || ending == ".cc" || ending == ".cxx" ||
         ending == ".c++";
}

void set(const std::string& name, const std::string& value) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): one thread
  if (!value.empty()) setenv(("LOCKSTEP_" + name).c_str(), value.c_str(), 1);
}

/// Through `lockstep-cc` or `lockstep-c++`, which know how to instrument and link.
void run_compiler(bool as_c, Command command, const Command& flags) {
  const char* variable = as_c ? "CC" : "CXX";
  // NOLINTNEXTLINE(concurrency-mt-unsafe): one thread
  if (const char* given = std::getenv(variable)) set(variable, given);
  command.insert(command.begin(), prefix() / "bin" / (as_c ? "lockstep-cc" : "lockstep-c++"));
  if (!fs::exists(command.front()))
    throw InputError(
        "explore was not built with this copy of lockstep: it needs libdw, Zydis, and Linux on "
        "x86-64");
  command.insert(command.end(), flags.begin(), flags.end());
  const auto finished = process::run(command);
  if (finished.status != 0) throw InputError("the program does not compile:\n" + finished.output);
  fmt::print(stderr, "{}", finished.output);
}

fs::path build(const Arguments& arguments, const fs::path& folder) {
  const auto only_links = [](const std::string& flag) {
    return flag.starts_with("-l") || flag.starts_with("-L") || flag.starts_with("-Wl,") ||
           flag.ends_with(".a") || flag.ends_with(".so") || flag.ends_with(".o");
  };
  Command link{"-o", folder / "program"};
  for (const std::string& file : arguments.operands) {
    link.push_back(folder / fmt::format("{}.o", link.size()));
    Command flags = arguments.after_dashes;
    std::erase_if(flags, only_links);
    std::erase_if(flags, [&](const std::string& flag) {
      return flag.starts_with("-std=") && is_c(file) == (flag.find("++") != std::string::npos);
    });
    // Last, so that the user's own folders come first.
    flags.insert(flags.end(), {"-I", prefix() / "include"});
    // -O0 keeps every access that the source makes, each with its own line. -w, because GCC warns
    // that the sanitizer ignores fences, which we do not.
    Command ours{"-O0", "-w", "-c", fs::absolute(file), "-o", link.back()};
    if (!is_c(file)) ours.emplace_back("-std=c++20");
    run_compiler(is_c(file), ours, flags);
  }
  run_compiler(/*as_c=*/false, link, arguments.after_dashes);
  return folder / "program";
}

void pass_settings(const Arguments& a) {
  set("SEED", std::to_string(a.seed));
  if (a.schedules) set("SCHEDULES", std::to_string(*a.schedules));
  if (a.time || (!a.schedules && check::lower_case(a.strategy) != "exhaustive"))
    set("TIME", fmt::format("{}", a.time.value_or(Seconds(10)).count()));
  set("STRATEGY", a.strategy);
  set("PREEMPTIONS", a.preemptions);
  set("CLOCK", a.clock);
  set("JOBS", std::to_string(a.jobs));
  set("SHARD", fmt::format("{}/{}", a.shard, a.shards));
  for (const auto& [name, value] : a.variables) set(name, value);
  set("JUNIT", a.junit);
  if (a.leaks) set("LEAKS", "1");
  if (a.all_steps) set("ALL_STEPS", "1");
  set("JSON", a.json ? "1" : "0");
  set("HTML", a.html);
  set("FAILURES", a.failures);
  Command operands = a.operands;
  if (!a.after_dashes.empty()) operands.emplace_back("--");
  operands.insert(operands.end(), a.after_dashes.begin(), a.after_dashes.end());
  set("EXPLORE_COMMAND", program_name() + " explore");
  set("EXPLORE_OPERANDS", check::shell_words(operands));
}

/// With our input, which may be the terminal. Returns the status as a shell would.
int run_in_our_place(Command command, const fs::path& output = {}) {
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::signal(SIGPIPE, SIG_DFL);
    if (!output.empty()) dup2(open(output.c_str(), O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
    execv(words[0], words.data());
    std::perror(words[0]);
    _exit(exit_bad_input);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

/// A program that is not ours would run once, for real, and its exit status would pass for a
/// verdict.
void require_runtime(const std::string& program) {
  std::ostringstream whole;
  whole << std::ifstream(program, std::ios::binary).rdbuf();
  const std::string_view bytes = whole.view();
  const auto has = [&](std::string_view text) {
    return memmem(bytes.data(), bytes.size(), text.data(), text.size()) != nullptr;
  };
  if (has("libtsan.so.") || has("FATAL: ThreadSanitizer")) {
    throw InputError(program +
                     " is linked with ThreadSanitizer's own runtime. Give -fsanitize=thread "
                     "when compiling, and -llockstep_explore in its place when linking");
  }
  if (!has("liblockstep_explore.so")) {
    throw InputError(program +
                     " is neither a source file nor a program that was linked with "
                     "lockstep::explore. Compile it with -fsanitize=thread -g, and link it with "
                     "-llockstep_explore");
  }
}

}  // namespace

int run_explore(const Arguments& arguments) {
  const auto& variables = arguments.variables;
  const Command outputs{arguments.html, arguments.junit, variables.at("SARIF"),
                        variables.at("SAVE_BASELINE")};
  std::ranges::for_each(outputs, require_writable);
  for (const std::string& operand : arguments.operands) {
    if (!fs::is_regular_file(operand)) throw InputError(operand + ": there is no such file");
    std::error_code absent;
    if (std::ranges::any_of(
            outputs, [&](const std::string& one) { return fs::equivalent(operand, one, absent); }))
      throw InputError(operand + " is an input, and would be overwritten");
  }
  const process::ScratchFolder scratch;
  Command command;
  if (std::ranges::all_of(arguments.operands, is_source)) {
    command = {build(arguments, scratch.path())};
  } else {
    if (arguments.operands.size() != 1)
      throw InputError("give source files, or one program; put its arguments after --");
    require_runtime(arguments.operands.front());
    command = {fs::absolute(arguments.operands.front())};
    command.insert(command.end(), arguments.after_dashes.begin(), arguments.after_dashes.end());
  }
  pass_settings(arguments);
  if (arguments.gdb) {
    command.insert(command.begin(),
                   {"gdb", "-q", "-ex", "set print thread-events off", "-ex",
                    "handle SIGSYS SIGILL nostop noprint pass", "-ex", "run", "--args"});
    // gdb needs Ctrl-C for itself, and each word is quoted.
    // NOLINTNEXTLINE(concurrency-mt-unsafe, bugprone-command-processor)
    return std::system(check::shell_words(command).c_str()) == 0 ? exit_holds : exit_bad_input;
  }
  if (arguments.variables.at("THEN_RUN") == "1") return run_in_our_place(command);
  const fs::path verdict = scratch.path() / "verdict";
  check::write_file(verdict, "");
  const int status = run_in_our_place(command, verdict);
  const process::Finished finished{status, check::read_file(verdict, fs::file_size(verdict))};
  // The runtime says why if it gives any other status. A library's constructor may end the process
  // before the runtime begins, and the system may kill it.
  constexpr int status_of_skip = 77;
  const bool has_verdict = (status <= exit_unfinished || status == status_of_skip) &&
                           (!finished.output.empty() || finished.status >= exit_bad_input);
  if (has_verdict) {
    fmt::print("{}", finished.output);
    return finished.status;
  }
  const std::string message = fmt::format(
      "the program ended with status {} before the search had a verdict", finished.status);
  fmt::print(stderr, "{}lockstep: {}\n", finished.output, message);
  if (arguments.json)
    fmt::print("{}\n", json_text(Json{{"verdict", "unfinished"}, {"error", message}}));
  return exit_unfinished;
}

}  // namespace lockstep::cli
