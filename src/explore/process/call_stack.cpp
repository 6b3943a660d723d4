#include "explore/process/call_stack.hpp"

#include <unwind.h>

#include "explore/process/modules.hpp"
#include "explore/process/snapshot.hpp"
#include "explore/runtime.hpp"

namespace lockstep::explore {
namespace {

/// Calls `visit` for each frame, for as long as it returns true.
template <class Visit>
void unwind(Visit visit) {
  const auto call = [](_Unwind_Context* frame, void* visitor) {
    return (*static_cast<Visit*>(visitor))(frame) ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(call, &visit);
}

}  // namespace

Stack current_stack() {
  constexpr std::size_t deepest = 128;
  Stack stack;
  unwind([&](_Unwind_Context* frame) {
    int is_exact = 0;
    const std::uintptr_t address = _Unwind_GetIPInfo(frame, &is_exact);
    // A return address is just past its call, and may belong to the next line.
    if (address != 0 && !runtime_module().holds(address))
      stack.push_back(is_exact != 0 ? address : address - 1);
    return stack.size() < deepest;
  });
  return stack;
}

std::uint64_t hash_of_thread() {
  std::uint64_t hash = run.steps;  // Never the same twice, if the program's frame is not found.
  unwind([&](_Unwind_Context* frame) {
    if (runtime_module().holds(_Unwind_GetIP(frame))) return true;
    const std::uintptr_t lowest = _Unwind_GetCFA(frame);
    const std::size_t offset = lowest - run.self->stack_bottom;
    if (offset >= run.self->stack_bytes) return false;
    hash = hash_of(_Unwind_GetIP(frame),
                   {reinterpret_cast<std::byte*>(lowest), run.self->stack_bytes - offset});
    // By their DWARF numbers, those that a call keeps: rbx, rbp and r12 to r15.
    for (const int kept : {3, 6, 12, 13, 14, 15})
      hash = kernel::mix(hash, _Unwind_GetGR(frame, kept));
    return false;
  });
  return hash;
}

std::uintptr_t top_of_frame(std::uintptr_t stack_pointer, std::uintptr_t caller) {
  std::uintptr_t top = 0;
  unwind([&](_Unwind_Context* frame) {
    if (_Unwind_GetCFA(frame) <= stack_pointer) return true;
    if (_Unwind_GetIP(frame) == caller) top = _Unwind_GetCFA(frame);
    return false;
  });
  return top;
}

}  // namespace lockstep::explore
