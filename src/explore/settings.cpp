#include "explore/settings.hpp"

#include <algorithm>
#include <cstdlib>

#include "kernel/token.hpp"
#include "support/input_error.hpp"
#include "support/numbers.hpp"

namespace lockstep::explore {
namespace {

using check::InputError;

constexpr std::string_view token_prefix = "x1.";

std::string variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe): one thread
  return std::string(kernel::trimmed(value != nullptr ? value : ""));
}

std::optional<std::uint64_t> number(const std::string& name, std::uint64_t least,
                                    std::uint64_t most) {
  const std::string text = variable(name);
  return text.empty() ? std::nullopt : std::optional(check::parse_number(name, text, least, most));
}

/// The first of `words` is the default.
std::size_t one_of(const std::string& name, const std::vector<std::string_view>& words) {
  const std::string word = check::lower_case(variable(name));
  const auto found = word.empty() ? words.begin() : std::ranges::find(words, word);
  if (found == words.end()) throw InputError(check::unknown(name, word, words));
  return static_cast<std::size_t>(found - words.begin());
}

}  // namespace

Settings Settings::from_environment(const std::string& program) {
  Settings s;
  s.seed = number("LOCKSTEP_SEED", 0, UINT64_MAX).value_or(s.seed);
  s.schedules = number("LOCKSTEP_SCHEDULES", 1, UINT64_MAX);
  if (const std::string time = variable("LOCKSTEP_TIME"); !time.empty())
    s.seconds = check::parse_seconds("LOCKSTEP_TIME", time);
  // A count, so that a test gives the same verdict on a slow machine.
  if (!s.schedules && !s.seconds) s.schedules = 2000;
  s.sampling = static_cast<kernel::Sampling>(
      one_of("LOCKSTEP_STRATEGY", {kernel::sampling_names.begin(), kernel::sampling_names.end()}));
  s.jobs = number("LOCKSTEP_JOBS", 1, 256).value_or(1);
  if (const std::string shard = variable("LOCKSTEP_SHARD"); !shard.empty()) {
    std::tie(s.shard, s.shards) = check::parse_shard("LOCKSTEP_SHARD", shard);
  }
  s.max_steps = number("LOCKSTEP_MAX_STEPS", 100, 1'000'000'000).value_or(s.max_steps);
  s.options.weak_memory = one_of("LOCKSTEP_MEMORY", {"weak", "sc"}) == 0;
  s.options.report_races = one_of("LOCKSTEP_RACES", {"report", "ignore"}) == 0;
  s.json = one_of("LOCKSTEP_JSON", {"0", "1"}) == 1;
  s.status_only = !variable("LOCKSTEP_MUTANT").empty();
  s.replay = variable("LOCKSTEP_REPLAY");
  s.html = variable("LOCKSTEP_HTML");
  s.failures = variable("LOCKSTEP_FAILURES");
  const std::string command = variable("LOCKSTEP_EXPLORE_COMMAND");
  s.before_token = command.empty() ? "LOCKSTEP_REPLAY=" : command + " --replay ";
  s.after_token = command.empty() ? program : variable("LOCKSTEP_EXPLORE_OPERANDS");
  return s;
}

std::string Token::text() const {
  kernel::TokenWriter out{std::string(token_prefix)};
  out.put(test_case.size());
  for (const char c : test_case) out.put(static_cast<unsigned char>(c) ^ 0x60U);
  out.put((options.weak_memory ? 1U : 0U) | (options.report_races ? 2U : 0U));
  out.put(options.racing_places.size());
  for (std::uint32_t last = 0; const std::uint32_t place : options.racing_places)
    out.put(place - std::exchange(last, place));
  out.put(recording);
  return out.finish();
}

Token Token::parse(const std::string& text) try {
  if (!text.starts_with(token_prefix)) throw kernel::TokenError(R"(it does not begin with "x1.")");
  kernel::TokenReader in(text, token_prefix.size());
  Token token;
  token.test_case.resize(in.length());
  for (char& c : token.test_case) c = static_cast<char>(in.number(0xFF) ^ 0x60U);
  const std::uint32_t flags = in.number(3);
  token.options.weak_memory = (flags & 1U) != 0;
  token.options.report_races = (flags & 2U) != 0;
  token.options.racing_places.resize(in.length());
  for (std::uint32_t last = 0; std::uint32_t& place : token.options.racing_places)
    place = last += in.number();
  token.recording = in.recording(/*by_steps=*/false);
  in.finish();
  return token;
} catch (const kernel::TokenError& error) {
  throw InputError("the token " + check::in_quotes(text) + " is damaged: " + error.what());
}

}  // namespace lockstep::explore
