// Thread-specific keys. The C library keeps them and their values, in memory that each run gets
// afresh. But it calls their destructors only when a real thread ends.
#pragma once

namespace lockstep::explore {

/// Notes the values that the libraries' constructors have set, for `inherit_key_values`.
void prepare_keys();
void inherit_key_values();
void destroy_key_values();

}  // namespace lockstep::explore
