// The program's memory that a function of the C library reads or writes for it.
#pragma once

#include <sys/socket.h>

#include <cstdarg>

#include "explore/host/modules.hpp"
#include "explore/memory/races.hpp"

namespace lockstep::explore {

/// Not for our own calls, nor for those of the libraries whose locks we do not see.
inline bool checks_calls_from(const void* caller) {
  if (mode != Mode::program || !execution.options->has_newest_rules) return false;
  const Module* module = module_at(number_of(caller));
  return module == nullptr || (!module->is_system && module != &runtime_module());
}

/// Checks the accesses of one call. An address of 0 is no access, and nor is a negative size.
class Buffers {
 public:
  explicit Buffers(const void* caller) : caller_(caller) {}

  void read(long at, long size) const { access(at, size, plain_read); }
  void write(long at, long size) const { access(at, size, is_write); }
  /// To its zero, but no more than `most` bytes. A negative `most` is no limit.
  void read_text(long at, long most = -1) const { read(at, size_of_text(at, most)); }
  void write_text(long at, long most = -1) const { write(at, size_of_text(at, most)); }
  /// Both, as far as their first difference.
  void compare_texts(long one, long other, long most, bool folds_case) const;
  /// To where a search has found something, or else all of it.
  void search_text(long at, long found) const {
    found != 0 ? read(at, found - at + 1) : read_text(at);
  }
  /// The first `bytes` of a list of `iovec`.
  void use_list(long list, long count, long bytes, unsigned kind) const;
  void use_message(long message, long bytes, unsigned kind) const;
  /// An address or option, with the size that the call has written beside it.
  void write_sized(long at, long size_at, long room) const;

  /// For a call that the library makes under a lock of its own, on a stream or other state of its
  /// own. An exhaustive search must try two such calls in both orders.
  static void take_turn_on(const void* state);
  void take_turn_on(long state) const { take_turn_on(reinterpret_cast<const void*>(state)); }

  void read_format(const char* format, va_list arguments) const;
  void write_scanned(const char* format, va_list arguments, int assigned) const;

  static long size_of_text(long at, long most = -1);

 private:
  void access(long at, long size, unsigned kind) const {
    if (at != 0 && size > 0)
      check_access(reinterpret_cast<const void*>(at), static_cast<std::size_t>(size), kind,
                   caller_);
  }

  const InMode in_runtime_;
  const void* caller_;
};

}  // namespace lockstep::explore
