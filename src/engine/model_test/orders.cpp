#include "orders.hpp"

#include <algorithm>
#include <ranges>

namespace lockstep::detail::model_test {
namespace {

/// The start of an order, and the model after it. A model need not be copyable, so going back makes
/// a new one.
class Prefix {
 public:
  Prefix(const Subject& subject, const History& history) : subject_(subject) {
    for (const Record& record : history) left_.push_back(&record);
    // Calls mostly take effect in the order that they end, so that order is tried first.
    std::ranges::sort(left_, {}, [](const Record* one) { return std::pair(one->ended, one); });
    calls_before_ = std::ranges::count(history, before, &Record::part);
  }

  [[nodiscard]] const std::vector<const Record*>& order() const { return order_; }
  [[nodiscard]] bool is_whole() const { return order_.size() == left_.size(); }

  template <class IsBefore>
  [[nodiscard]] std::vector<const Record*> may_come_next(const IsBefore& is_before) const {
    // The calls before the threads may be many, and have only one order.
    if (std::ssize(order_) < calls_before_) return {left_[order_.size()]};
    const auto is_left = [&](const Record* one) {
      return std::count(order_.begin() + calls_before_, order_.end(), one) == 0;
    };
    const auto rest = left_ | std::views::drop(calls_before_);
    std::vector<const Record*> next;
    for (const Record* record : rest) {
      const auto is_ahead = [&](const Record* one) {
        return is_before(*one, *record) && is_left(one);
      };
      if (is_left(record) && std::ranges::none_of(rest, is_ahead)) next.push_back(record);
    }
    return next;
  }

  bool would_block(const Record& record) {
    return record.operation->blocks && record.operation->blocks(model());
  }

  Result add(const Record& record) {
    Result result = record.call->on_model(model());
    order_.push_back(&record);
    return result;
  }

  void remove_last() {
    order_.pop_back();
    model_.reset();
  }

 private:
  Held& model() {
    if (model_) return *model_;
    model_ = subject_.make_model();
    for (const Record* record : order_) record->call->on_model(*model_);
    return *model_;
  }

  const Subject& subject_;
  std::vector<const Record*> left_, order_;
  std::ptrdiff_t calls_before_ = 0;
  std::unique_ptr<Held> model_;
};

bool agree(const Record& record, const Result& of_model) {
  const Result& of_tested = record.result;
  if (of_tested.thrown != nullptr && of_model.thrown != nullptr)
    return *of_tested.thrown == *of_model.thrown;
  if (of_tested.thrown != nullptr || of_model.thrown != nullptr) return false;
  return !of_tested.value || record.call->are_equal(*of_tested.value, *of_model.value);
}

bool can_be_completed(Prefix& prefix, DeadEnd& longest) {
  if (prefix.is_whole()) return true;
  std::vector<DeadEnd::Refusal> refusals;
  for (const Record* next : prefix.may_come_next(
           [](const Record& one, const Record& other) { return one.ended < other.began; })) {
    if (prefix.would_block(*next)) {
      refusals.push_back({next, std::nullopt});
      continue;
    }
    Result of_model = prefix.add(*next);
    if (agree(*next, of_model) && can_be_completed(prefix, longest)) return true;
    refusals.push_back({next, std::move(of_model)});
    prefix.remove_last();
  }
  if (prefix.order().size() > longest.order.size() || longest.refusals.empty())
    longest = {prefix.order(), std::move(refusals)};
  return false;
}

bool is_planned_before(const Record& one, const Record& other) {
  if (one.part == other.part) return one.index < other.index;
  return one.part == before || other.part == after;
}

const Record* first_stuck_call(Prefix& prefix) {
  const std::vector<const Record*> all = prefix.may_come_next(is_planned_before);
  bool can_go_on = all.empty();
  for (const Record* next : all) {
    if (prefix.would_block(*next)) continue;
    can_go_on = true;
    prefix.add(*next);
    if (const Record* stuck = first_stuck_call(prefix)) return stuck;
    prefix.remove_last();
  }
  return can_go_on ? nullptr : all.front();
}

}  // namespace

std::optional<DeadEnd> find_no_order(const Subject& subject, const History& history) {
  Prefix prefix(subject, history);
  DeadEnd longest;
  if (can_be_completed(prefix, longest)) return std::nullopt;
  return longest;
}

std::optional<PlaceInScenario> call_that_may_block_for_ever(const Subject& subject,
                                                            const Scenario& scenario) {
  const auto may_block = [](const Record& record) { return bool(record.operation->blocks); };
  if (std::ranges::none_of(subject.operations, [](const auto& one) { return bool(one.blocks); }))
    return std::nullopt;
  const std::optional<History> history = prepare(subject, scenario);
  if (!history || std::ranges::none_of(*history, may_block)) return std::nullopt;
  Prefix prefix(subject, *history);
  const Record* stuck = first_stuck_call(prefix);
  if (stuck == nullptr) return std::nullopt;
  return PlaceInScenario{stuck->part, stuck->index};
}

}  // namespace lockstep::detail::model_test
