#include "explore/search/suppressions.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <ranges>

#include "engine/kernel/token.hpp"
#include "explore/host/symbols.hpp"
#include "support/input_error.hpp"
#include "support/text_file.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): a program may define
// them
extern "C" [[gnu::weak]] const char* __tsan_default_suppressions();
extern "C" [[gnu::weak]] const char* __tsan_default_options();
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace lockstep::explore {
namespace {

constexpr auto of_standard_libraries = R"(
# libstdc++ unlocks the pointer of an atomic shared_ptr with a relaxed store.
race:^std::_Sp_atomic<*>::load(
# Its caches of characters are filled with no lock, always with the same values.
race:^std::ctype<char>::narrow(
race:^std::ctype<char>::widen(
race:^std::basic_ios<*>::fill() const
# The standard lets threads format to these streams at once.
race:^std::cout$
race:^std::cerr$
race:^std::clog$
race:^std::__1::cout$
race:^std::__1::cerr$
race:^std::__1::clog$
)";

/// A pattern matches anywhere, unless `^` or `$` ties it to an end. Only `*` is special within it.
std::string as_glob(std::string_view pattern) {
  const bool is_at_start = pattern.starts_with('^');
  if (is_at_start) pattern.remove_prefix(1);
  const bool is_at_end = pattern.ends_with('$');
  if (is_at_end) pattern.remove_suffix(1);
  std::string glob = is_at_start ? "" : "*";
  for (const char c : pattern) glob += c == '*' ? std::string{c} : std::string{'\\', c};
  return is_at_end ? glob : glob + '*';
}

/// Empty if no suppression is about it. The types `thread` and `signal` are about what we never
/// report.
std::string_view type_for(const kernel::Failure& failure) {
  const bool is_of_lock = failure.message.ends_with("a mutex that it does not hold") ||
                          failure.message.ends_with("that has been destroyed");
  return failure.kind == data_race          ? "race"
         : failure.kind == kernel::deadlock ? "deadlock"
         : is_of_lock                       ? "mutex"
                                            : "";
}

}  // namespace

Suppressions::Suppressions(const std::string& file) {
  add(of_standard_libraries, "");
  if (__tsan_default_suppressions != nullptr)
    add(__tsan_default_suppressions(), "__tsan_default_suppressions");
  if (__tsan_default_options != nullptr) add_from_options(__tsan_default_options());
  // NOLINTNEXTLINE(concurrency-mt-unsafe): one thread
  if (const char* options = std::getenv("TSAN_OPTIONS")) add_from_options(options);
  if (!file.empty()) add(check::read_text_file(file), file);
}

void Suppressions::add_from_options(const std::string& options) {
  constexpr std::string_view separators = " ,:\t\r\n";
  constexpr std::string_view name = "suppressions=";
  for (std::size_t at = 0; (at = options.find(name, at)) != std::string::npos;) {
    const bool is_whole_name =
        at == 0 || separators.find(options[at - 1]) != std::string_view::npos;
    at += name.size();
    const bool is_quoted = options[at] == '"' || options[at] == '\'';
    const std::size_t end =
        is_quoted ? options.find(options[at], at + 1) : options.find_first_of(separators, at);
    at += is_quoted ? 1 : 0;
    const std::filesystem::path path = options.substr(at, end - at);
    if (!is_whole_name || path.empty()) continue;
    const auto beside_program = std::filesystem::path(modules().front().path).parent_path() / path;
    add(check::read_text_file(exists(path) || !exists(beside_program) ? path : beside_program),
        path);
  }
}

void Suppressions::add(const std::string& text, const std::string& source) {
  const std::vector<std::string_view> types{"race",   "race_top", "called_from_lib", "mutex",
                                            "thread", "signal",   "deadlock"};
  for (const auto& [number, whole] : check::lines_with_content(text)) {
    const std::string_view line = whole;
    const std::size_t colon = std::min(line.find(':'), line.size());
    const std::string type = check::lower_case(kernel::trimmed(line.substr(0, colon)));
    const std::string_view pattern = kernel::trimmed(line.substr(std::min(colon + 1, line.size())));
    if (std::ranges::count(types, type) == 0) {
      throw check::InputError(fmt::format("{}:{}: {}", source, number,
                                          check::unknown("kind of suppression", type, types)));
    }
    if (pattern.empty()) {
      throw check::InputError(
          fmt::format("{}:{}: a name must follow \"{}:\"", source, number, type));
    }
    lines_.push_back({type, as_glob(pattern)});
  }
}

bool Suppressions::may_cover(const kernel::Failure& failure) const {
  return std::ranges::count(lines_, type_for(failure), &Line::type) != 0;
}

bool Suppressions::cover(const kernel::Failure& failure, const Story& story) const {
  const auto matches = [&](std::string_view type, const std::string& text) {
    return !text.empty() && std::ranges::any_of(lines_, [&](const Line& line) {
      return line.type == type && fnmatch(line.pattern.c_str(), text.c_str(), 0) == 0;
    });
  };
  const auto matches_frame = [&](std::string_view type, const Frame& frame) {
    return matches(type, frame.function) || matches(type, frame.file) ||
           matches(type, frame.module);
  };
  const Symbols symbols(story.modules);
  const std::string_view type = type_for(failure);
  const auto is_covered = [&](const Step& step) {
    const auto variable = symbols.variable_at(number_of(step.thing.address));
    const std::vector<Frame> frames = symbols.frames(step.stack);
    return (variable && matches(type, variable->name)) ||
           std::ranges::any_of(frames,
                               [&](const Frame& one) { return matches_frame(type, one); }) ||
           (type == "race" && !frames.empty() &&
            (matches_frame("race_top", frames.front()) ||
             matches("called_from_lib", frames.front().module)));
  };
  if (type == "deadlock") return std::ranges::any_of(story.waits | std::views::values, is_covered);
  return std::ranges::any_of(story.steps,
                             [&](const Step& step) { return step.is_culprit && is_covered(step); });
}

}  // namespace lockstep::explore
