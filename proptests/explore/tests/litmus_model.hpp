// The executions that RC11 allows a small program of atomics, by trying each against its axioms
// (Lahav and others, 2017). Release sequences and "strongly happens before" are C++20's. It shares
// nothing with `explore`.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bitset>
#include <set>
#include <string>
#include <vector>

namespace lockstep::tests::litmus {

struct Operation {
  char kind;  ///< Read, Write, Update, Compare-and-swap or Fence.
  std::size_t place;
  std::memory_order order;
  int value = 0;  ///< Each write has its own.
  std::size_t thread = 0;
  int expected = 0;  ///< By a swap. If it fails, it is a read with no release.

  [[nodiscard]] bool reads() const { return kind == 'R' || kind == 'U'; }
  [[nodiscard]] bool writes() const { return kind == 'W' || kind == 'U'; }
  [[nodiscard]] bool is_seq_cst() const { return order == std::memory_order_seq_cst; }
  [[nodiscard]] bool acquires() const {
    return order != std::memory_order_relaxed && order != std::memory_order_release;
  }
  [[nodiscard]] bool releases() const {
    return order != std::memory_order_relaxed && order != std::memory_order_acquire;
  }
  [[nodiscard]] std::string text() const {
    return kind + std::string(1, "xy"[place]) + std::to_string(static_cast<int>(order)) +
           std::to_string(value) + std::to_string(expected);
  }
};

/// Thread by thread, each in its own order.
using Program = std::vector<Operation>;

class Relation {
 public:
  static constexpr std::size_t most = 12;

  template <class Holds>
  static Relation where(std::size_t size, const Holds& holds) {
    Relation relation;
    for (std::size_t a = 0; a < size; ++a) {
      for (std::size_t b = 0; b < size; ++b) relation.rows_[a][b] = holds(a, b);
    }
    return relation;
  }

  Relation operator|(Relation other) const {
    for (std::size_t a = 0; a < most; ++a) other.rows_[a] |= rows_[a];
    return other;
  }
  Relation operator&(Relation other) const {
    for (std::size_t a = 0; a < most; ++a) other.rows_[a] &= rows_[a];
    return other;
  }
  /// This, and then `other`.
  Relation operator*(const Relation& other) const {
    Relation both;
    for (std::size_t a = 0; a < most; ++a) {
      for (std::size_t b = 0; b < most; ++b) {
        if (rows_[a][b]) both.rows_[a] |= other.rows_[b];
      }
    }
    return both;
  }
  [[nodiscard]] Relation closure() const {
    const Relation longer = *this | (*this * *this);
    return longer.rows_ == rows_ ? longer : longer.closure();
  }
  [[nodiscard]] bool is_irreflexive() const {
    for (std::size_t a = 0; a < most; ++a) {
      if (rows_[a][a]) return false;
    }
    return true;
  }
  [[nodiscard]] bool is_acyclic() const { return closure().is_irreflexive(); }

 private:
  std::array<std::bitset<most>, most> rows_{};
};

struct Outcomes {
  /// Each is the values that were read, and then the last value of each place.
  std::set<std::string> allowed;
  std::size_t executions = 0;
};

class Executions {
 public:
  explicit Executions(Program program) : ops_(std::move(program)), source_(ops_.size()) {
    choose_swaps(0);
  }

  Outcomes outcomes;

 private:
  /// In the modification order of its place, where the initial value is 0.
  [[nodiscard]] std::size_t position(std::size_t store) const {
    const auto& order = stores_[ops_[store].place];
    return static_cast<std::size_t>(std::ranges::find(order, store) - order.begin()) + 1;
  }

  [[nodiscard]] int value_at(std::size_t place, std::size_t position) const {
    return position == 0 ? 0 : ops_[stores_[place][position - 1]].value;
  }

  /// Each swap becomes a read or an update.
  void choose_swaps(std::size_t i) {
    if (i == ops_.size()) return choose_modification_orders();
    const Operation given = ops_[i];
    if (given.kind != 'C') return choose_swaps(i + 1);
    swaps_.push_back(i);
    ops_[i].kind = 'U';
    choose_swaps(i + 1);
    ops_[i].kind = 'R';
    if (!given.is_seq_cst())
      ops_[i].order = given.acquires() ? std::memory_order_acquire : std::memory_order_relaxed;
    choose_swaps(i + 1);
    ops_[i] = given;
    swaps_.pop_back();
  }

  void choose_modification_orders() {
    stores_ = {};
    for (std::size_t i = 0; i < ops_.size(); ++i) {
      if (ops_[i].writes()) stores_[ops_[i].place].push_back(i);
    }
    const auto follows_threads = [&](const std::vector<std::size_t>& order) {
      return std::ranges::all_of(order, [&](std::size_t a) {
        return std::ranges::none_of(order, [&](std::size_t b) {
          return a < b && ops_[a].thread == ops_[b].thread && position(b) < position(a);
        });
      });
    };
    do {
      do {
        if (std::ranges::all_of(stores_, follows_threads)) choose_sources(0);
      } while (std::ranges::next_permutation(stores_[0]).found);
    } while (std::ranges::next_permutation(stores_[1]).found);
  }

  void choose_sources(std::size_t i) {
    if (i == ops_.size()) return judge();
    // An update reads the store just before its own.
    const std::size_t first = ops_[i].kind == 'U' ? position(i) - 1 : 0;
    const std::size_t last = ops_[i].kind == 'R' ? stores_[ops_[i].place].size() : first;
    for (source_[i] = first; source_[i] <= last; ++source_[i]) choose_sources(i + 1);
  }

  void judge() {
    for (const std::size_t i : swaps_) {
      if ((value_at(ops_[i].place, source_[i]) == ops_[i].expected) != ops_[i].writes()) return;
    }
    const auto where = [&](const auto& holds) { return Relation::where(ops_.size(), holds); };
    const auto only = [&](const auto& test) {
      return where([&](std::size_t a, std::size_t b) { return a == b && test(ops_[a]); });
    };
    const auto at_one_place = [&](const auto& holds) {
      return where([&](std::size_t a, std::size_t b) {
        return a != b && ops_[a].kind != 'F' && ops_[b].kind != 'F' &&
               ops_[a].place == ops_[b].place && holds(a, b);
      });
    };
    const Relation same = only([](const Operation&) { return true; });
    const Relation fence = only([](const Operation& op) { return op.kind == 'F'; });
    const Relation seq_cst = only([](const Operation& op) { return op.is_seq_cst(); });
    const Relation sequenced = where(
        [&](std::size_t a, std::size_t b) { return a < b && ops_[a].thread == ops_[b].thread; });
    const Relation read_from = at_one_place([&](std::size_t a, std::size_t b) {
      return ops_[a].writes() && ops_[b].reads() && source_[b] == position(a);
    });
    const Relation modified = at_one_place([&](std::size_t a, std::size_t b) {
      return ops_[a].writes() && ops_[b].writes() && position(a) < position(b);
    });
    const Relation overwritten = at_one_place([&](std::size_t a, std::size_t b) {
      return ops_[a].reads() && ops_[b].writes() && source_[a] < position(b);
    });
    if (!(sequenced | read_from).is_acyclic()) return;
    const Relation coherence = (read_from | modified | overwritten).closure();

    const Relation release_sequence =
        same | (read_from * only([](const Operation& op) { return op.kind == 'U'; })).closure();
    const Relation synchronises = only([](const Operation& op) { return op.releases(); }) *
                                  (same | (fence * sequenced)) * release_sequence * read_from *
                                  (same | (sequenced * fence)) *
                                  only([](const Operation& op) { return op.acquires(); });
    const Relation happens_before = (sequenced | synchronises).closure();
    if (!(happens_before * (same | coherence)).is_irreflexive()) return;

    const Relation before =
        sequenced | (sequenced * happens_before * sequenced) | modified | overwritten |
        (happens_before & at_one_place([](std::size_t, std::size_t) { return true; }));
    const Relation total_order =
        seq_cst *
        (((same | (fence * happens_before)) * before * (same | (happens_before * fence))) |
         (fence * (happens_before | (happens_before * coherence * happens_before)) * fence)) *
        seq_cst;
    if (!total_order.is_acyclic()) return;

    std::string outcome;
    for (std::size_t i = 0; i < ops_.size(); ++i) {
      if (ops_[i].reads()) outcome += std::to_string(value_at(ops_[i].place, source_[i]));
    }
    for (const std::size_t place : {0U, 1U})
      outcome += std::to_string(value_at(place, stores_[place].size()));
    outcomes.allowed.insert(outcome);
    ++outcomes.executions;
  }

  Program ops_;
  std::vector<std::size_t> swaps_;
  std::array<std::vector<std::size_t>, 2> stores_;  ///< Of each place, in modification order.
  std::vector<std::size_t> source_;                 ///< The position that each read reads.
};

}  // namespace lockstep::tests::litmus
