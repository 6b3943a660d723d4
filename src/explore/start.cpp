// Takes over where the C library would call `main`, searches, and prints the verdict.
#include <fmt/format.h>
#include <sys/personality.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "explore/memory.hpp"
#include "explore/process.hpp"
#include "explore/report.hpp"
#include "explore/search.hpp"
#include "report/page.hpp"
#include "support/input_error.hpp"
#include "support/json_output.hpp"
#include "support/shell.hpp"
#include "support/text_file.hpp"

namespace lockstep::explore {
namespace {

using check::JsonValue;

constexpr std::string_view list_flag = "--gtest_list_tests";

/// Runs must see the same addresses in every process, and must not repeat the loader's lazy work.
void restart_with_fixed_addresses(char** argv) {
  // NOLINTBEGIN(concurrency-mt-unsafe): there is one thread
  if (std::getenv("LOCKSTEP_RESTARTED") != nullptr) return;
  setenv("LOCKSTEP_RESTARTED", "1", 1);
  setenv("LD_BIND_NOW", "1", 1);
  // NOLINTEND(concurrency-mt-unsafe)
  const int current = personality(0xFFFFFFFF);
  // A debugger has done it already. A container may forbid it, which matters only to a program that
  // orders its globals' addresses against those of the heap.
  if ((current & ADDR_NO_RANDOMIZE) != 0) return;
  personality(static_cast<unsigned long>(current) | ADDR_NO_RANDOMIZE);
  execv(std::filesystem::read_symlink("/proc/self/exe").c_str(), argv);
}

/// GoogleTest is usually linked statically, where it has no symbols that we can look up.
bool is_google_test() {
  return dlsym(RTLD_DEFAULT, "_ZN7testing8UnitTest3RunEv") != nullptr ||
         executable_has_text("GTEST_SHARD_STATUS_FILE");
}

class Session {
 public:
  Session(Entry entry, Settings settings)
      : entry_(std::move(entry)), settings_(std::move(settings)) {}

  int run() {
    if (std::ranges::count(entry_.arguments, list_flag) != 0) {
      const auto [output, passed] = Subject(entry_, "", settings_).run_once();
      print(output);
      return passed ? 0 : 1;
    }
    if (!settings_.replay.empty()) {
      const Token token = Token::parse(settings_.replay);
      Subject subject(entry_, token.test_case, settings_);
      const Subject::Shown shown = subject.show(token);
      found_ = {1, shown.outcome.steps, std::nullopt};
      if (shown.fits) return shown.outcome.failure ? report(shown) : pass();
      note_ = "The program has changed and the token no longer fits, so it was searched again.\n";
      settings_.options = {token.options.weak_memory, token.options.report_races, {}, {}};
      return search({token.test_case});
    }
    return search(is_google_test() ? test_cases() : std::vector<std::string>{""});
  }

 private:
  /// From GoogleTest's listing, in which a case is indented under its suite.
  std::vector<std::string> test_cases() {
    Entry listing = entry_;
    listing.arguments.emplace_back(list_flag);
    std::istringstream lines(Subject(listing, "", settings_).run_once().first);
    std::vector<std::string> cases;
    for (std::string line, suite, word; std::getline(lines, line);) {
      if (!(std::istringstream(line) >> word)) continue;
      if (!line.starts_with("  ")) suite = word;
      if (line.starts_with("  ") && suite.ends_with('.')) cases.push_back(suite + word);
    }
    if (cases.empty()) cases.emplace_back();
    return cases;
  }

  int search(const std::vector<std::string>& cases) {
    const auto share = settings_.seconds
                           ? std::optional(*settings_.seconds / static_cast<double>(cases.size()))
                           : std::nullopt;
    cases_ = cases.size();
    for (const std::string& test_case : cases) {
      Subject subject(entry_, test_case, settings_);
      const Found found = subject.search(share);
      found_.schedules += found.schedules;
      found_.steps += found.steps;
      if (!found.failing) continue;
      if (settings_.status_only) return 1;
      Subject::Shown shown = subject.show(subject.shrink(*found.failing));
      if (!shown.fits || !shown.outcome.failure) {
        shown.story = {};
        shown.outcome.failure = {"nondeterminism",
                                 "a run failed, but behaved differently on the same schedule. Look "
                                 "for files, process IDs or memory that was never written"};
      }
      return report(shown);
    }
    return pass();
  }

  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  [[nodiscard]] JsonValue totals(std::string_view verdict) const {
    JsonValue json = JsonValue::object()
                         .add("verdict", verdict)
                         .add("schedules", found_.schedules)
                         .add("steps", found_.steps);
    return json.add("seconds", seconds())
        .add("seed", settings_.seed)
        .add("searched", !note_.empty());
  }

  [[nodiscard]] std::string summary() const {
    if (!settings_.replay.empty() && note_.empty()) return "";
    return fmt::format("{}Ran {} schedules{}, {} steps, in {:.1f} s (seed {}).\n", note_,
                       found_.schedules, cases_ > 1 ? fmt::format(" of {} test cases", cases_) : "",
                       found_.steps, seconds(), settings_.seed);
  }

  [[nodiscard]] int pass() const {
    print(settings_.json ? totals("pass").text() + '\n'
                         : summary() + "No failure in the schedules sampled.\n");
    return 0;
  }

  [[nodiscard]] int report(const Subject::Shown& shown) const {
    const kernel::Failure failure = shown.outcome.failure.value_or(kernel::Failure{});
    const Report report = make_report(failure, shown.story);
    if (failure.kind == unsupported)
      throw check::InputError(report.message + '\n' + report.details);
    const std::string token = shown.token.text();
    const std::string command = settings_.before_token + token + ' ' + settings_.after_token;
    const std::string& test_case = shown.token.test_case;
    const std::string headline = fmt::format(
        "{}{}: {}.", failure.kind, test_case.empty() ? "" : " in " + test_case, report.message);
    const std::vector<kernel::Row> rows = report.trace.digest();

    const auto write_page = [&](const std::filesystem::path& path) {
      check::write_file(path, check::fill_page({.headline = headline,
                                                .about = "",
                                                .side_title = "Details",
                                                .side_text = report.details + shown.output,
                                                .command = command,
                                                .trace = report.trace,
                                                .failed = true,
                                                .source_file = [](const kernel::Row& row) {
                                                  return std::filesystem::path(row.file);
                                                }}));
    };
    if (!settings_.html.empty()) write_page(settings_.html);
    if (!settings_.failures.empty()) {
      write_page(std::filesystem::path(settings_.failures) /
                 fmt::format("{}-{:07x}.html", failure.kind, shown.token.recording.fingerprint));
    }

    if (settings_.json) {
      JsonValue json = totals("fail")
                           .add("kind", failure.kind)
                           .add("message", report.message)
                           .add("replay", token);
      if (!test_case.empty()) json.add("test", test_case);
      print(json.add("details", report.details).add("output", shown.output).text() + '\n');
    } else {
      const std::string output =
          shown.output.empty() ? "" : "The program's output in this run:\n" + shown.output + '\n';
      print(fmt::format("{}{}\n\n{}{}{}\n{}{}\n", summary(), headline, report.details,
                        report.details.empty() ? "" : "\n", report.trace.table(rows, 80), output,
                        command));
    }
    return 1;
  }

  const Entry entry_;
  Settings settings_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Found found_;
  std::size_t cases_ = 1;
  std::string note_;
};

int (*programs_main)(int, char**, char**) = nullptr;

int explore_main(int argc, char** argv, char** /*environment*/) {
  mode = Mode::runtime;
  bool json = false;
  try {
    restart_with_fixed_addresses(argv);
    const Entry entry{programs_main, {argv, argv + argc}};
    const Settings settings = Settings::from_environment(check::shell_words(entry.arguments));
    json = settings.json;
    prepare_process();
    _exit(Session(entry, settings).run());
  } catch (const std::exception& error) {
    print(fmt::format("lockstep: {}\n", error.what()), /*is_error=*/true);
    if (json) print(JsonValue::object().add("error", error.what()).text() + '\n');
    _exit(2);
  }
}

}  // namespace
}  // namespace lockstep::explore

using Main = int (*)(int, char**, char**);

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): the C library's name
extern "C" int __libc_start_main(Main main, int argc, char** argv, Main /*construct*/,
                                 void (*destruct)(), void (*loaders_destruct)(), void* stack_end) {
  lockstep::explore::programs_main = main;
  // Given a function here, the library calls it in place of the static constructors. Each run calls
  // those.
  const Main construct_nothing = [](int, char**, char**) { return 0; };
  return reinterpret_cast<decltype(&__libc_start_main)>(dlsym(RTLD_NEXT, "__libc_start_main"))(
      lockstep::explore::explore_main, argc, argv, construct_nothing, destruct, loaders_destruct,
      stack_end);
}
