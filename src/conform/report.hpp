#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "conform/link.hpp"

namespace lockstep::conform {

/// `gone` is a known fault that no longer shows. An `error` is not the pool's. `lacking` is
/// `skipped` under `--no-skips`.
enum class Verdict : std::uint8_t {
  pass,
  fail,
  skipped,
  known,
  gone,
  differs,
  error,
  lacking,
  unfinished
};

struct Row {
  std::string name;
  Verdict verdict = Verdict::pass;
  std::string outcome{};
  std::string guards{};
  Words transcript{};
  int runs = 0;
  std::string promise{};   ///< That was broken. Empty for a mere difference from the JDK.
  std::string scenario{};  ///< The generated one that failed, as JSON.
  std::string saved{};     ///< Its file.
  std::string replay{};    ///< The token of a scheduled run.

  [[nodiscard]] bool is_bad() const {
    return verdict == Verdict::fail || verdict == Verdict::gone || verdict == Verdict::lacking;
  }
};

struct Report {
  std::vector<Row> rows;
  std::uint64_t seed = 0;
  double seconds = 0;

  [[nodiscard]] bool any_fails() const;
  [[nodiscard]] bool ran_nothing() const;
  [[nodiscard]] bool is_unfinished() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string json() const;
  [[nodiscard]] std::string junit() const;
};

}  // namespace lockstep::conform
