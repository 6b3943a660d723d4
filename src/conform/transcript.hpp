#pragma once

#include <cstddef>
#include <deque>
#include <string>

#include "conform/link.hpp"

namespace lockstep::conform {

/// What happened in a session, for a person. A call takes one line if nothing else happened before
/// it returned, and otherwise two. Polling takes one.
class Transcript {
 public:
  void note(const std::string& line);
  void called(const std::string& thread, const std::string& command);
  void returned(const std::string& thread, const std::string& command, const std::string& result);

  [[nodiscard]] Words lines() const;

 private:
  struct Line {
    std::string text;
    std::size_t repeats = 1;
  };

  std::deque<Line> lines_;
  std::size_t left_out_ = 0;
};

}  // namespace lockstep::conform
