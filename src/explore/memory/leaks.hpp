#pragma once

namespace lockstep::explore {

/// Call at the end of a run. Fails it if no pointer leads to a block that was never freed.
void check_for_leaks(bool main_has_returned);

}  // namespace lockstep::explore
