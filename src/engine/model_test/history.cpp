#include "history.hpp"

#include <rapidcheck.h>

#include <algorithm>
#include <thread>

namespace lockstep::detail::model_test {
namespace {

// The atomics here are the compiler's own functions. A `std::atomic` could be linked to a copy that
// is instrumented, whose order would hide the tested class's races.
class Run {
 public:
  Run(const Subject& subject, History& history, const Hooks* hooks, std::uint64_t seed)
      : invariants_(subject.invariants),
        tested_(subject.make_tested()),
        history_(history),
        hooks_(hooks),
        seed_(seed) {}

  const Invariant* make_calls() {
    std::vector<std::size_t> parts;
    for (const Record& record : history_) {
      if (record.part != before && record.part != after && record.index == 0)
        parts.push_back(record.part);
    }
    absent_ = parts.size();
    for (Record& record : history_) record.began = record.ended = 0;
    make_calls_of(before);
    if (const Invariant* broken = broken_invariant()) return broken;
    std::vector<std::thread> threads;
    threads.reserve(parts.size());
    for (const std::size_t part : parts) {
      threads.emplace_back([this, part] {
        if (hooks_ == nullptr) start_together(part);
        make_calls_of(part);
      });
    }
    for (std::thread& thread : threads) thread.join();
    if (const Invariant* broken = broken_invariant()) return broken;
    make_calls_of(after);
    return broken_invariant();
  }

 private:
  [[nodiscard]] const Invariant* broken_invariant() const {
    const auto found = std::ranges::find_if_not(
        invariants_, [&](const Invariant& one) { return one.holds(*tested_); });
    return found != invariants_.end() ? &*found : nullptr;
  }

  /// A thread takes far longer to start than a call does to run.
  void start_together(std::size_t part) {
    constexpr std::size_t spins_between_yields = 2000;
    const std::uint64_t delay = rc::Random(rc::Random::Key{seed_, part}).next() % 256;
    __atomic_sub_fetch(&absent_, 1, __ATOMIC_SEQ_CST);
    for (std::size_t spins = 1; __atomic_load_n(&absent_, __ATOMIC_SEQ_CST) != 0; ++spins) {
      if (spins % spins_between_yields == 0) std::this_thread::yield();
    }
    for (std::uint64_t i = 0; i < delay; ++i) __atomic_load_n(&absent_, __ATOMIC_SEQ_CST);
  }

  std::uint32_t mark(bool is_end) {
    return hooks_ != nullptr ? hooks_->mark(is_end)
                             : __atomic_add_fetch(&time_, 1, __ATOMIC_SEQ_CST);
  }

  /// Printing may allocate, and the run that is shown must have the addresses of the others.
  void show(const Record& record, bool is_end) const {
    if (hooks_ == nullptr) return;
    hooks_->show(
        [](const void* shown, bool has_ended) {
          const auto& one = *static_cast<const Record*>(shown);
          return has_ended ? one.operation->name + ' ' + text_of(one.result) : "call " + one.text();
        },
        &record, is_end, bool(record.operation->blocks));
  }

  void make_calls_of(std::size_t part) {
    for (Record& record : history_) {
      if (record.part != part) continue;
      record.began = mark(/*is_end=*/false);
      show(record, /*is_end=*/false);
      record.result = record.call->on_tested(*tested_);
      record.ended = mark(/*is_end=*/true);
      show(record, /*is_end=*/true);
    }
  }

  const std::vector<Invariant>& invariants_;
  const std::unique_ptr<Held> tested_;
  History& history_;
  const Hooks* const hooks_;
  const std::uint64_t seed_;
  std::size_t absent_ = 0;
  std::uint32_t time_ = 0;
};

}  // namespace

std::string Record::text() const { return operation->name + call->arguments_text(); }

std::string text_of(const Result& result) {
  if (result.thrown == nullptr)
    return result.value ? "returns " + result.text_of(*result.value) : "returns";
  return *result.thrown == typeid(void) ? "throws"
                                        : "throws " + rc::detail::demangle(result.thrown->name());
}

std::optional<History> prepare(const Subject& subject, const Scenario& scenario) {
  History history;
  for (std::size_t part = before; part <= after; ++part) {
    for (std::size_t index = 0; const PlannedCall& planned : scenario[part]) {
      const Operation& operation = subject.operations[planned.operation];
      history.push_back({part, index++, &operation, operation.call_with(planned.arguments)});
      if (!history.back().call) return std::nullopt;
    }
  }
  return history;
}

const Invariant* run(const Subject& subject, History& history, const Hooks* hooks,
                     std::uint64_t seed) {
  return Run(subject, history, hooks, seed).make_calls();
}

}  // namespace lockstep::detail::model_test
