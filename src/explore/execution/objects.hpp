// Our state for the program's atomics, locks and the like.
#pragma once

#include <array>
#include <functional>
#include <unordered_map>

#include "explore/execution/execution.hpp"
#include "explore/host/address_space.hpp"

namespace lockstep::explore {

/// Where the same bytes of a file were first mapped in this run. It is defined in the next layer.
std::uintptr_t first_address_of_shared(std::uintptr_t address);

inline std::uintptr_t tag_of(const Process& process) {
  return std::uintptr_t{process.number} << address_bits;
}

/// What all the tables below have in common.
struct ObjectTables {
  /// Each copies one table's objects of this run, and gives what puts them into a later run.
  std::array<std::function<void()> (*)(), 32> copiers{};
  std::size_t count = 0;
  std::size_t erasures = 0;  ///< After one, a pointer in a copy may dangle.
};
inline constinit ObjectTables object_tables;

/// Each type has a table of its own, so a mutex never inherits from a dead semaphore at the same
/// address. `T::reset` makes one as new: here at its first use in a run, and by its owner when the
/// program's object begins a new life. Only their memory outlives a run, since the same addresses
/// come again.
template <class T>
class ObjectTable {
 public:
  static ObjectTable& of_this_run() {
    static constinit ObjectTable* table = nullptr;
    if (table == nullptr || table->run_number_ != execution.number) [[unlikely]] {
      const InMode in_runtime;
      constexpr std::size_t most_kept = 1 << 16;
      if (table == nullptr) object_tables.copiers.at(object_tables.count++) = copy;
      if (table != nullptr && table->all_.size() > most_kept) {
        delete std::exchange(table, nullptr);
        ++object_tables.erasures;
      }
      if (table == nullptr) table = new ObjectTable();
      table->run_number_ = execution.number;
    }
    return *table;
  }

  /// `key` is an address, with the tag of its process unless the memory is shared.
  T& at(std::uintptr_t key) {
    Kept*& kept = recent_[key % recent_.size()];
    if (kept == nullptr || kept->key != key) {
      kept = &all_[key];
      kept->key = key;
    }
    if (std::exchange(kept->run_number, execution.number) != execution.number) {
      // An earlier run may have ended with it locked.
      if constexpr (std::is_base_of_v<Object, T>) {
        kept->object.cell.owner.reset();
        kept->object.reads.clear();
      }
      kept->object.reset();
    }
    return kept->object;
  }

  /// Nothing may refer to it any more.
  void erase(std::uintptr_t key) {
    recent_[key % recent_.size()] = nullptr;
    all_.erase(key);
    ++object_tables.erasures;
  }

  /// Copies of those that this run has used, with their keys.
  [[nodiscard]] std::vector<std::pair<std::uintptr_t, T>> in_use() const {
    std::vector<std::pair<std::uintptr_t, T>> objects;
    for (const auto& [key, kept] : all_) {
      if (kept.run_number == execution.number) objects.emplace_back(key, kept.object);
    }
    return objects;
  }

  /// For a fork by the running thread. The child's copy of a lock is held if the parent's is, and
  /// then `copy(from, to)` gives it the rest of its state.
  template <class Copy>
  void inherit_locks(const Thread& child, const Copy& copy) {
    std::vector<Kept*> own;
    for (auto& [key, kept] : all_) {
      if (kept.run_number == execution.number && key >> address_bits == execution.process->number &&
          !is_shared_memory(key))
        own.push_back(&kept);
    }
    for (const Kept* kept : own) {
      const std::optional<ThreadId> owner = kept->object.cell.owner;
      T& its = at(kept->key ^ execution.process_tag ^ tag_of(*child.process));
      its.cell.owner = owner == execution.self->id ? child.id : owner;
      copy(kept->object, its);
    }
  }

 private:
  static std::function<void()> copy() {
    return [objects = of_this_run().in_use()] {
      for (const auto& [key, object] : objects) of_this_run().at(key) = object;
    };
  }

  struct Kept {
    T object;
    std::uintptr_t key = 0;
    std::uint32_t run_number = 0;
  };
  std::unordered_map<std::uintptr_t, Kept> all_;
  std::array<Kept*, 4093> recent_{};
  std::uint32_t run_number_ = 0;
};

inline std::uintptr_t key_of(const volatile void* address) {
  const std::uintptr_t at = number_of(address);
  return is_shared_memory(at) ? first_address_of_shared(at) : at | execution.process_tag;
}

template <class T>
T& object_at(const volatile void* address) {
  return ObjectTable<T>::of_this_run().at(key_of(address));
}

}  // namespace lockstep::explore
