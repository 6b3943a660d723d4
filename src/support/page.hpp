// One run as a self-contained page that steps through the source.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "engine/kernel/trace.hpp"
#include "support/kernel_alias.hpp"

namespace lockstep::check {

struct Page {
  std::string headline;
  std::string about;
  std::string side_title, side_text;
  std::string command;  ///< That replays it.
  const kernel::Trace& trace;
  bool failed;
  /// Where to read a row's source. If that cannot be read, the row shows none.
  std::function<std::filesystem::path(const kernel::Row&)> source_file;
};

std::string fill_page(const Page& page);

}  // namespace lockstep::check
