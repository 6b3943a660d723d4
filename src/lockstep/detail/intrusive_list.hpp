#pragma once

#include <list>
#include <memory>
#include <utility>

namespace lockstep::detail {

/// A list whose members allocate their own node beforehand, so that adding one cannot fail.
template <class T>
class IntrusiveList {
  using List = std::list<std::shared_ptr<T>>;

 public:
  class Entry {
    friend IntrusiveList;
    List unlinked_{1};  ///< Holds the node while it is not in the list.
    typename List::iterator node_ = unlinked_.begin();
  };

  void add(Entry& entry, std::shared_ptr<T> member) {
    *entry.node_ = std::move(member);
    members_.splice(members_.end(), entry.unlinked_);
  }

  /// Null if the entry was not in the list.
  std::shared_ptr<T> remove(Entry& entry) {
    if (entry.unlinked_.empty())
      entry.unlinked_.splice(entry.unlinked_.end(), members_, entry.node_);
    return std::move(*entry.node_);
  }

  [[nodiscard]] const List& members() const { return members_; }

 private:
  List members_;
};

}  // namespace lockstep::detail
