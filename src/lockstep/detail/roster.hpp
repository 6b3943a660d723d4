#pragma once

#include <list>
#include <memory>
#include <utility>

namespace lockstep::detail {

/// A list whose members bring their own node, so that joining it cannot fail.
template <class T>
class Roster {
  using List = std::list<std::shared_ptr<T>>;

 public:
  class Entry {
    friend Roster;
    List home_{1};
    typename List::iterator node_ = home_.begin();
  };

  void add(Entry& entry, std::shared_ptr<T> member) {
    *entry.node_ = std::move(member);
    members_.splice(members_.end(), entry.home_);
  }

  /// Null if the entry was not on the roster.
  std::shared_ptr<T> remove(Entry& entry) {
    if (entry.home_.empty()) entry.home_.splice(entry.home_.end(), members_, entry.node_);
    return std::move(*entry.node_);
  }

  [[nodiscard]] const List& members() const { return members_; }

 private:
  List members_;
};

}  // namespace lockstep::detail
