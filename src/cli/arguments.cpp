#include "cli/arguments.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <random>
#include <thread>

#include "cli/program.hpp"
#include "engine/kernel/token.hpp"
#include "support/input_error.hpp"
#include "support/numbers.hpp"
#include "support/text_file.hpp"

namespace lockstep::cli {
namespace {

using check::InputError;

class Parser {
 public:
  explicit Parser(Arguments& arguments) : a_(arguments) {
    app.set_version_flag("--version", "lockstep " LOCKSTEP_VERSION);
    app.require_subcommand(0, 1);
    app.footer(
        "Exit status: 0 all holds, 1 a promise broke, 2 bad usage or input, 3 it could not "
        "finish.");
    add_check();
    add_explore();
    add_replay();
    add_bugs();
    add_stress();
    command("prove", "Runs the proof, its controls and the exhaustive searches");
    at_->add_flag("--full", a_.full, "Add the configurations that take too long for CI");
    at_->add_option("--filter", a_.filter, "Only the searches whose name has this text");
    jobs();
    add_conform();
    command("bench", "Times the pool beside its peers");
    at_->add_option("--filter", a_.filter, "Only the loads that match this regular expression");
    number("--repetitions", a_.repetitions, 1, 1000, "Runs of each load (default 7)");
  }

  CLI::App app{"Checks Java's ThreadPoolExecutor algorithm, in C++, against its model",
               program_name()};

 private:
  void add_check() {
    command("check", "Checks generated scenarios, or the given ones, across schedules");
    at_->add_option("FILE", a_.operands, "Scenarios or saved runs");
    search_options("2", "both");
    bug();
    at_->add_option("--save", a_.save, "Write a failing run to this file");
  }

  void add_explore() {
    command("explore", "Runs an unchanged C or C++ program over many schedules");
    at_->add_option(
           "FILE", a_.operands,
           "Source files, then -- and compiler flags; or a program, then -- and its arguments")
        ->required();
    search_options("none", "ordered");
    at_->add_option("--memory", a_.variables["MEMORY"],
                    "weak (default): all of RC11, so a load may be stale")
        ->transform(CLI::IsMember({"sc", "weak"}, CLI::ignore_case));
    at_->add_option("--races", a_.variables["RACES"],
                    "report (default), or ignore to search on for their harm")
        ->transform(CLI::IsMember({"report", "ignore"}, CLI::ignore_case));
    at_->add_option("--spurious-wakes", a_.variables["SPURIOUS_WAKES"],
                    "on (default): a wait may end with no notification")
        ->transform(CLI::IsMember({"on", "off"}, CLI::ignore_case));
    at_->add_option("--bounds", a_.variables["BOUNDS"],
                    "For exhaustive: only executions within these, such as "
                    "rounds=24,wakes=2,timeouts=3,faults=2");
    at_->add_option("--suppressions", a_.variables["SUPPRESSIONS"],
                    "A file of races to pass over, as ThreadSanitizer takes");
    CLI::Option* replay =
        at_->add_option("--replay", a_.variables["REPLAY"],
                        "Run only the schedule of this token, or of the file that holds it");
    at_->add_flag(
        "--faults{all}", a_.variables["FAULTS"],
        "Let calls fail too. --faults=LIST takes some of short, eintr, reset, thread and memory");
    at_->add_option("--junit", a_.junit, "Write JUnit XML to this file");
    at_->add_option("--sarif", a_.variables["SARIF"], "Write the findings to this file, in SARIF");
    at_->add_flag("--keep-going{1}", a_.variables["KEEP_GOING"],
                  "Go on after a finding, and list each once");
    at_->add_option("--baseline", a_.variables["BASELINE"],
                    "Go on past the findings in this file, and fail only on a new one");
    at_->add_option("--save-baseline", a_.variables["SAVE_BASELINE"],
                    "Keep going, and add the findings to this file");
    at_->add_flag("--functions{1}", a_.variables["FUNCTIONS"],
                  "List the functions that ran beside another thread, and those that did not");
    at_->add_option("--max-memory", a_.variables["MAX_MEMORY"],
                    "In MB, for each job (default 8192)");
    at_->add_flag("--gdb", a_.gdb, "Run under gdb, which stops where the run fails")->needs(replay);
    at_->add_flag("--require-threads{1}", a_.variables["REQUIRE_THREADS"],
                  "Do not pass unless two threads met");
    at_->add_flag("--then-run{1}", a_.variables["THEN_RUN"],
                  "After a pass, run the program once for real, for its files and output");
    at_->add_flag("--leaks", a_.leaks, "Also fail a run that loses memory");
    at_->add_flag("--all-steps", a_.all_steps,
                  "Show the steps inside libraries too, and leave none out");
  }

  void search_options(const std::string& usual_bound, const std::string& usual_clock) {
    seed_and_time("10s");
    number("--schedules", a_.schedules, 1, std::uint64_t{1} << 60U, "Stop after this many");
    strategy_options(usual_bound, usual_clock);
    at_->add_option("--html", a_.html, "Write a failing run's page to this file");
    failures();
    jobs();
    text("--shard", "I/N", "Do only this one of N shares of the run",
         [this](const std::string& text) {
           std::tie(a_.shard, a_.shards) = check::parse_shard("--shard", text);
         });
  }

  void strategy_options(const std::string& usual_bound, const std::string& usual_clock) {
    at_->add_option("--strategy", a_.strategy,
                    "blend (default), random, pct, pos, place, pairs or exhaustive");
    text("--preemptions", "N|none", "The bound for exhaustive (default " + usual_bound + ")",
         [this](const std::string& text) {
           check::parse_preemptions("--preemptions", text);
           a_.preemptions = text;
         });
    at_->add_option(
           "--clock", a_.clock,
           "ordered, or any to let timeouts fire at any step (default: " + usual_clock + ")")
        ->transform(CLI::IsMember({"any", "ordered"}, CLI::ignore_case));
  }

  void add_replay() {
    command("replay", "Shows one run, step by step");
    at_->add_option("TOKEN|FILE", a_.operands, "A token or a saved run")->required()->expected(1);
    at_->add_option("--html", a_.html, "Write the run as a page to this file");
    at_->add_option("--save", a_.save, "Write the run to this file");
    at_->add_flag("--all-steps", a_.all_steps, "Show every lock and atomic too");
    at_->add_flag("--search", a_.search, "Search the run's scenario again, for a new schedule");
  }

  void add_bugs() {
    command("bugs", "Lists the catalogue, or shows entries");
    at_->add_option("NAME", a_.operands, "Entries to show, or mutants to try");
    at_->add_flag(
        "--refresh", a_.refresh,
        "Pin new runs where the old ones no longer fit. With --mutants: list the survivors anew");
    at_->add_flag("--measure", a_.measure, "Tabulate how soon each strategy finds each entry");
    at_->add_flag("--mutants", a_.mutants,
                  "Score the checks on faults generated over the whole library");
    at_->add_flag("--kit", a_.kit, "With --mutants: score the conformance kit instead");
    at_->add_flag("--proof", a_.proof, "With --mutants: score the proof of the C++ instead");
    at_->add_option("--check", a_.only_check, "With --mutants: only the check of this name");
    at_->add_flag("--survivors", a_.survivors, "With --mutants: only the known survivors");
    CLI::Option* checker_only = at_->add_flag("--checker-only", a_.checker_only,
                                              "With --mutants: leave out the later checks");
    at_->add_flag("--verdict-only", a_.verdict_only,
                  "With --mutants: leave out the known survivors, which is faster")
        ->excludes(checker_only);
    number("--sample", a_.sample, 1, 1'000'000, "With --mutants: only this many, drawn by --seed");
    number("--seed", a_.seed, 0, std::numeric_limits<std::uint64_t>::max(), "For --sample");
    at_->add_option("--filter", a_.filter, "With --mutants: only those whose name has this text");
    number("--schedules", a_.schedules, 1, std::uint64_t{1} << 60U,
           "With --mutants: the most for each");
    jobs();
  }

  void add_stress() {
    command("stress", "Runs scenarios on real threads under ThreadSanitizer");
    at_->add_option("FILE", a_.operands, "Scenarios; by default they are generated");
    seed_and_time("10s");
    number("--rounds", a_.schedules, 1, std::uint64_t{1} << 60U, "Stop after this many");
    at_->add_option("--mode", a_.mode, "By default, both in turn")
        ->check(CLI::IsMember({"recorded", "unrecorded"}));
    bug();
    at_->add_option("--save", a_.save, "Write a failing scenario to this file");
    failures();
  }

  void add_conform() {
    command("conform", "Judges a port: one of ours by NAME, or -- COMMAND... for your own adapter");
    at_->add_option("NAME", a_.operands, "cpp, rust, jdk, ruby, tomcat or jboss")->expected(0, 1);
    seed_and_time("3s");
    number("--rounds", a_.schedules, 0, std::uint64_t{1} << 60U, "Generated scenarios to run");
    at_->add_option("--case", a_.filter, "Only this case");
    at_->add_option("--known-faults", a_.known_faults, "A file of cases that are expected to fail");
    at_->add_option("--junit", a_.junit, "Write JUnit XML to this file");
    at_->add_flag("--promises-only", a_.promises_only, "Do not fail for a difference from the JDK");
    at_->add_flag("--fail-fast", a_.fail_fast, "Stop at the first case that fails");
    at_->add_flag("--list", a_.list, "Say what each case checks, and run nothing");
    at_->add_option("--trace", a_.trace, "Write every line to and from the adapter to this file");
    at_->add_option("--save", a_.save, "Write a failing generated scenario to this file");
    at_->add_option("--scenario", a_.scenario,
                    "Run only the scenario in this file, again and again");
    at_->add_flag("--no-skips", a_.no_skips, "Fail a case that the adapter lacks a feature for");
    number("--schedules", a_.port_schedules, 0, std::uint64_t{1} << 60U,
           "Schedules to run, if the adapter has a platform");
    at_->add_option("--replay", a_.replay, "Run only the schedule of this token");
    strategy_options("2", "both");
    jobs();
    failures();
    bug();
  }

  void command(const std::string& name, const std::string& help) {
    at_ = app.add_subcommand(name, help)->callback([this, name] { a_.command = name; });
    at_->add_flag("--json", a_.json, "Print one JSON object");
  }

  void text(const std::string& name, const std::string& type, const std::string& help,
            const std::function<void(const std::string&)>& take) {
    at_->add_option_function(name, take, help)->type_name(type);
  }

  template <class Target>
  void number(const std::string& name, Target& target, std::uint64_t least, std::uint64_t most,
              const std::string& help) {
    text(name, "N", help, [=, &target](const std::string& text) {
      target = check::parse_number(name, text, least, most);
    });
  }

  void seed_and_time(const std::string& usual) {
    number("--seed", a_.seed, 0, std::numeric_limits<std::uint64_t>::max(),
           "By default a new one, which is printed");
    text("--time", "TIME", "Such as 30s or 10m (default " + usual + ", unless a count is given)",
         [this](const std::string& text) {
           a_.time = Seconds(check::parse_seconds("--time", text));
         });
  }

  void jobs() { number("--jobs", a_.jobs, 1, 256, "Threads (default: one for each processor)"); }
  void bug() { at_->add_option("--bug", a_.bug, "Switch on this entry of the catalogue"); }
  void failures() {
    // Not CLI11's `envname`: the subcommands that were not given would apply it over the flag.
    // NOLINTNEXTLINE(concurrency-mt-unsafe): never set
    if (const char* folder = std::getenv("LOCKSTEP_FAILURES")) a_.failures = folder;
    at_->add_option("--failures", a_.failures,
                    "Leave a failure's files in this folder (default: $LOCKSTEP_FAILURES)");
  }

  Arguments& a_;
  CLI::App* at_ = nullptr;
};

/// A file that cannot be read is taken for one, and `explore` then says what is wrong with it.
bool is_explore_token(const std::string& word) {
  std::error_code absent;
  const bool is_file = word.ends_with(".token");
  if (is_file && !std::filesystem::is_regular_file(word, absent)) return true;
  return detail::kernel::trimmed(is_file ? check::read_token_file(word) : word).starts_with("x1.");
}

/// `replay x1.TOKEN PROGRAM` is `explore --replay x1.TOKEN PROGRAM`.
void send_to_explore(std::vector<std::string>& words) {
  if (words.empty() || words[0] != "replay") return;
  const auto dashes = std::ranges::find(words, "--");
  const auto token = std::find_if(words.begin(), dashes, is_explore_token);
  std::error_code too_long;
  if (token == dashes || (token->ends_with(".json") && std::filesystem::exists(*token, too_long)))
    return;
  const auto is_operand = [&](const std::string& word) {
    return &word != &*token && !word.starts_with('-');
  };
  if (std::none_of(words.begin() + 1, dashes, is_operand)) {
    throw InputError(fmt::format(
        "that token is of a run of your own program, so give its source or the program too:\n"
        "{} replay {} FILE...",
        program_name(), *token));
  }
  words[0] = "explore";
  words.insert(token, "--replay");
}

}  // namespace

std::optional<Arguments> parse_arguments(int argc, char** argv) {
  Arguments arguments;
  arguments.words.assign(argv + 1, argv + argc);
  arguments.seed = std::random_device()();
  arguments.jobs = std::max(1U, std::thread::hardware_concurrency());
  send_to_explore(arguments.words);
  const auto& words = arguments.words;
  std::vector<std::string> options = words;
  if (const auto dashes = std::ranges::find(words, "--");
      dashes != words.end() && (words[0] == "conform" || words[0] == "explore")) {
    arguments.after_dashes.assign(dashes + 1, words.end());
    options.assign(words.begin(), dashes);
  }

  Parser parser(arguments);
  std::vector<std::string_view> commands;
  for (const CLI::App* command : parser.app.get_subcommands({}))
    commands.emplace_back(command->get_name());
  if (!words.empty() && !words[0].starts_with('-') && std::ranges::count(commands, words[0]) == 0) {
    throw InputError(check::unknown("command", words[0], commands));
  }
  try {
    std::ranges::reverse(options);  // As CLI11 takes them.
    parser.app.parse(options);
  } catch (const CLI::Success& asked) {
    parser.app.exit(asked);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw InputError(std::string(error.what()) + " (see --help)");
  }
  if (arguments.command.empty()) throw InputError("give a command\n" + parser.app.help());
  return arguments;
}

}  // namespace lockstep::cli
