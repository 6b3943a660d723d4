#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::check {

/// Bad usage or input. The command prints it and exits with 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// `unknown WHAT "word"`, with the nearest of `known`, or else all of them.
std::string unknown(std::string_view what, std::string_view word,
                    const std::vector<std::string_view>& known);

/// Throws if `token` is of another tool than the one whose tokens begin with `own`, and says where
/// it goes.
void refuse_token_of_another_tool(std::string_view token, char own);

/// In quotes, escaped and cut to a length that suits a message.
std::string in_quotes(std::string_view text);

std::string lower_case(std::string_view text);

}  // namespace lockstep::check
