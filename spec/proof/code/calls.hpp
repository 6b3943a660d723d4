// The calls whose every path is searched.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "spec/proof/code/search.hpp"
#include "spec/proof/code/walk.hpp"

namespace lockstep::proof::code {

/// A batch is searched for each size up to this. Every other count is without bound.
inline constexpr std::size_t longest_batch = 4;

struct NamedCall {
  std::string_view name;
  std::function<void()> make;
  bool needs_timers = false;
};

/// The longest searches come last.
std::vector<NamedCall> calls();
/// Set by the program that has the mutants.
inline void (*after_search)(std::string_view call) = nullptr;
/// `call`, made on a new pool of this kind. It sets `path`.
Subject subject_for(const NamedCall& call, table::Bits kind);

}  // namespace lockstep::proof::code
