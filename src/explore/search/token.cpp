#include "explore/search/token.hpp"

#include <filesystem>

#include "engine/kernel/token.hpp"
#include "support/input_error.hpp"
#include "support/text_file.hpp"

namespace lockstep::explore {
namespace {

constexpr std::string_view token_prefix = "x1.";

// The first tokens had only the first two.
enum Flag : std::uint16_t {
  weak_memory = 1,
  report_races = 2,
  report_leaks = 4,
  places_are_cut = 8,
  passes_over_some = 16,
  has_faults = 32,
  rare_reorderings = 64,
  has_scenario = 128,
  has_newest_rules = 256,
  has_date = 512,
  has_precautions = 1024,
};

}  // namespace

std::string Token::text() const {
  kernel::TokenWriter out{std::string(token_prefix)};
  out.put(test_case.size());
  for (const char c : test_case) out.put(static_cast<unsigned char>(c) ^ 0x60U);
  const auto flag = [](bool is_set, unsigned bit) { return is_set ? bit : 0U; };
  out.put(flag(options.weak_memory, weak_memory) | flag(options.report_races, report_races) |
          flag(options.report_leaks, report_leaks) |
          flag(!options.places_are_whole && !options.racing_places.empty(), places_are_cut) |
          flag(options.passed_over != 0, passes_over_some) | flag(options.faults != 0, has_faults) |
          flag(options.has_rare_reorderings, rare_reorderings) |
          flag(!options.scenario.empty(), has_scenario) |
          flag(options.has_newest_rules, has_newest_rules) | flag(options.keeps_date, has_date) |
          flag(options.precautions != 0, has_precautions));
  if (options.precautions != 0) out.put(options.precautions);
  if (options.keeps_date) out.put(options.date);
  if (options.faults != 0) out.put(options.faults);
  if (options.passed_over != 0) out.put(options.passed_over);
  out.put(options.racing_places.size());
  for (std::uint32_t last = 0; const std::uint32_t place : options.racing_places)
    out.put(place - std::exchange(last, place));
  if (!options.scenario.empty()) out.put(options.scenario.size());
  for (const std::uint32_t number : options.scenario) out.put(number);
  out.put(recording);
  return out.finish();
}

Token Token::parse(const std::string& text) try {
  check::refuse_token_of_another_tool(text, 'x');
  if (!text.starts_with(token_prefix)) throw kernel::TokenError(R"(it does not begin with "x1.")");
  kernel::TokenReader in(text, token_prefix.size());
  Token token;
  token.test_case.resize(in.length());
  for (char& c : token.test_case) c = static_cast<char>(in.number(0xFF) ^ 0x60U);
  const std::uint32_t flags = in.number((2 * has_precautions) - 1);
  token.options = {.weak_memory = (flags & weak_memory) != 0,
                   .has_rare_reorderings = (flags & rare_reorderings) != 0,
                   .has_newest_rules = (flags & has_newest_rules) != 0,
                   .precautions = (flags & has_precautions) != 0 ? in.number() : 0,
                   .date = (flags & has_date) != 0 ? in.number() : Options().date,
                   .keeps_date = (flags & has_date) != 0,
                   .report_races = (flags & report_races) != 0,
                   .report_leaks = (flags & report_leaks) != 0,
                   .faults = (flags & has_faults) != 0 ? in.number() : 0,
                   .places_are_whole = (flags & places_are_cut) == 0,
                   .passed_over = (flags & passes_over_some) != 0 ? in.number() : 0};
  token.options.racing_places.resize(in.length());
  for (std::uint32_t last = 0; std::uint32_t& place : token.options.racing_places)
    place = last += in.number();
  if ((flags & has_scenario) != 0) token.options.scenario.resize(in.length());
  for (std::uint32_t& number : token.options.scenario) number = in.number();
  token.recording = in.recording(/*by_steps=*/false);
  in.finish();
  return token;
} catch (const kernel::TokenError& error) {
  throw check::InputError("the token " + check::in_quotes(text) + " is damaged: " + error.what());
}

Token Token::load(const std::string& given) {
  std::error_code too_long;
  const bool is_file = std::filesystem::exists(given, too_long) || given.ends_with(".token") ||
                       given.find('/') != std::string::npos;
  if (!is_file) return parse(given);
  const std::string text = check::read_token_file(given);
  try {
    return parse(text);
  } catch (const check::InputError& error) {
    throw check::InputError(given + ": " + error.what());
  }
}

}  // namespace lockstep::explore
