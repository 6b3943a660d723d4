// In a survey, says after each search which mutants that call has reached.
#include <cstdio>

#include "faults/mutants/switch.hpp"
#include "spec/proof/code/calls.hpp"

namespace lockstep::proof::code {
namespace {

void print_reached(std::string_view call) {
  for (std::size_t number = 0; number < mutants::would_differ.size(); ++number) {
    if (std::exchange(mutants::would_differ[number], false))
      std::printf("reached %zu %.*s\n", number, static_cast<int>(call.size()), call.data());
  }
}

const bool is_installed = (after_search = print_reached) != nullptr;

}  // namespace
}  // namespace lockstep::proof::code
