# A copy of executor.hpp with faults that the search must refuse. LOCKSTEP_FAULT switches one on, by
# its place in ../code_claims.cpp. One whose text is gone is not refused, and so `prove` names it.
set(original ${PROJECT_SOURCE_DIR}/src/lockstep/detail/pool/executor.hpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${original})
file(READ ${original} text)

function(plant find replace)
  string(REPLACE "${find}" "${replace}" text "${text}")
  set(text "${text}" PARENT_SCOPE)
endfunction()

plant("while (word.state == judged) {"
      "for (int lost = 0; word.state == judged; lost += fault == 1) { if (lost == 6) return false;")
plant("while (control_.load().count == 0) {"
      "for (int failed = 0; failed < 9 && control_.load().count == 0; failed += fault == 2) {")
plant("for (;;) {" "for (int tries = 0;; tries += fault == 3) { if (tries == 4) return;")
plant("= abrupt || is_below_minimum(word);"
      "= (abrupt || is_below_minimum(word)) && !(fault == 4 && word.count > 100);")
plant("bool give_to_worker(Task& task) {"
      "bool give_to_worker(Task& task) { static int calls = 0; if (fault == 5 && ++calls == 1000000) return false;")
plant(".no_thread = added == Added::no_thread" ".no_thread = added == Added::no_thread && fault != 6")
plant("if (worker && has_task)" "if (worker && has_task && fault != 7)")

file(CONFIGURE OUTPUT faulty/lockstep/detail/pool/executor.hpp @ONLY CONTENT [[
#include <cstdlib>
inline const int fault = std::atoi(std::getenv("LOCKSTEP_FAULT"));
#line 1
@text@]])
