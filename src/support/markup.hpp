#pragma once

#include <string>
#include <string_view>

namespace lockstep::check {

/// For HTML and XML, in text and in quoted attributes.
std::string escape_markup(std::string_view text);

}  // namespace lockstep::check
