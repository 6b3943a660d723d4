// Tokens: a list of numbers as one word that is safe in a shell, a URL and a file name.
//
// A token is a prefix, then the numbers, then a checksum of both. Each character holds five bits
// of a number, lowest first, and a sixth that says whether more follow.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "schedule.hpp"

namespace lockstep::detail::kernel {

class TokenError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Without the white space that comes with a pasted token.
std::string_view trimmed(std::string_view token);

class TokenWriter {
 public:
  explicit TokenWriter(std::string prefix) : text_(std::move(prefix)) {}
  void put(std::uint64_t number);
  /// The run must have been recorded by events.
  void put(const Recording& recording);
  std::string finish();

 private:
  std::string text_;
};

/// Every function throws `TokenError` if the token is damaged.
class TokenReader {
 public:
  TokenReader(std::string_view token, std::size_t prefix_size);
  std::uint32_t number(std::uint32_t most = 0xFFFFFFFF);
  /// The length of a list, which cannot be more than the characters that are left.
  std::size_t length();
  /// Format 1 recorded `by_steps`, with no clock.
  Recording recording(bool by_steps);
  void finish() const;

 private:
  std::string_view text_;
  std::size_t at_;
};

}  // namespace lockstep::detail::kernel
