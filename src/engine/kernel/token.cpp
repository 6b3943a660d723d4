#include "token.hpp"

#include "random.hpp"

namespace lockstep::detail::kernel {
namespace {

constexpr std::string_view digits =
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-";
constexpr std::uint64_t more = 32;
constexpr std::size_t checksum_size = 5;

std::string checksum(std::string_view text) {
  std::uint64_t hash = 0;
  for (const char c : text) hash = mix(hash, static_cast<unsigned char>(c));
  std::string sum;
  for (; sum.size() < checksum_size; hash /= more) sum += digits[hash % more];
  return sum;
}

}  // namespace

std::string_view trimmed(std::string_view token) {
  constexpr std::string_view blank = " \t\r\n";
  token = token.substr(0, token.find_last_not_of(blank) + 1);
  return token.empty() ? token : token.substr(token.find_first_not_of(blank));
}

void TokenWriter::put(std::uint64_t number) {
  for (; number >= more; number /= more) text_ += digits[more + (number % more)];
  text_ += digits[number];
}

void TokenWriter::put(const Recording& recording) {
  put(static_cast<std::uint64_t>(recording.schedule.clock) +
      (recording.schedule.is_systematic ? 2 : 0));
  put(recording.schedule.turns.size());
  for (const Turn& turn : recording.schedule.turns) {
    put((std::uint64_t{turn.thread} * 3) + static_cast<std::uint64_t>(turn.wake));
    put(turn.steps == Turn::until_blocked ? 0 : turn.steps + 1);
    if (turn.steps == Turn::until_blocked) continue;
    put(turn.ordinal);
    if (turn.ordinal != 0) put(turn.event);
  }
  put(recording.schedule.picks.size());
  for (const std::uint32_t pick : recording.schedule.picks) put(pick);
  put(recording.fingerprint);
}

std::string TokenWriter::finish() { return text_ + checksum(text_); }

TokenReader::TokenReader(std::string_view token, std::size_t prefix_size) : at_(prefix_size) {
  if (token.size() < prefix_size + checksum_size) throw TokenError("it is too short");
  const std::size_t stray = token.find_first_not_of(digits, prefix_size);
  if (stray != std::string_view::npos) {
    throw TokenError("character " + std::to_string(stray + 1) + " cannot be part of one");
  }
  text_ = token.substr(0, token.size() - checksum_size);
  if (checksum(text_) != token.substr(text_.size())) {
    throw TokenError("its checksum, the last five characters, does not match; was it cut short?");
  }
}

std::uint32_t TokenReader::number(std::uint32_t most) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 35 && at_ < text_.size(); shift += 5) {
    const std::uint64_t digit = digits.find(text_[at_++]);
    value |= (digit % more) << shift;
    if (digit < more && value <= most) return static_cast<std::uint32_t>(value);
    if (digit < more) break;
  }
  throw TokenError("the number at character " + std::to_string(at_) + " is out of range");
}

std::size_t TokenReader::length() { return number(static_cast<std::uint32_t>(text_.size() - at_)); }

Recording TokenReader::recording(bool by_steps) {
  Recording recording;
  recording.by_steps = by_steps;
  const std::uint32_t rules = by_steps ? 0 : number(3);
  recording.schedule.clock = static_cast<Clock>(rules % 2);
  recording.schedule.is_systematic = rules >= 2;
  recording.schedule.turns.resize(length());
  for (Turn& turn : recording.schedule.turns) {
    const std::uint32_t move = number();
    turn = {move / 3, static_cast<Wake>(move % 3), number()};
    if (by_steps) continue;
    turn.steps = turn.steps == 0 ? Turn::until_blocked : turn.steps - 1;
    if (turn.steps != Turn::until_blocked) turn.ordinal = number();
    if (turn.ordinal != 0) turn.event = number(event_kinds - 1);
  }
  recording.schedule.picks.resize(length());
  for (std::uint32_t& pick : recording.schedule.picks) pick = number();
  recording.fingerprint = number();
  return recording;
}

void TokenReader::finish() const {
  if (at_ != text_.size()) throw TokenError("it goes on after character " + std::to_string(at_));
}

}  // namespace lockstep::detail::kernel
