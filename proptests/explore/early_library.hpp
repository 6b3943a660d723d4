// An instrumented shared library whose constructor does all that one can.
#pragma once

namespace early {

void check_what_was_made();
void count();
void fail_at_exit();

}  // namespace early
