#include "explore/host/call_stack.hpp"

#include <unwind.h>

#include "explore/host/modules.hpp"
#include "explore/host/snapshot.hpp"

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
  std::uintptr_t last = 0;
  unwind([&](_Unwind_Context* frame) {
    int is_exact = 0;
    const std::uintptr_t address = _Unwind_GetIPInfo(frame, &is_exact);
    // Before the frame that a signal interrupted comes the C library's return from the handler.
    if (is_exact != 0 && !stack.empty() && stack.back() + 1 == last) stack.pop_back();
    last = address;
    // A return address is just past its call, and may belong to the next line.
    if (address != 0 && !runtime_module().holds(address))
      stack.push_back(is_exact != 0 ? address : address - 1);
    return stack.size() < deepest;
  });
  return stack;
}

Registers registers_of_program() {
  Registers registers;
  unwind([&](_Unwind_Context* frame) {
    if (runtime_module().holds(_Unwind_GetIP(frame))) return true;
    if (_Unwind_GetIP(frame) == 0) return false;
    registers = {_Unwind_GetIP(frame), _Unwind_GetCFA(frame)};
    for (std::size_t i = 0; const int dwarf_number : {3, 6, 12, 13, 14, 15})
      registers.kept[i++] = _Unwind_GetGR(frame, dwarf_number);
    return false;
  });
  return registers;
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
