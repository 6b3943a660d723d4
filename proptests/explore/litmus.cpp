// The standard litmus tests. Each asserts that its weak outcome never happens. Written as a BUG,
// that outcome is allowed and must be found; with the fix, and in a CORRECT one, C++ forbids it.
#include <array>

#include "subjects.hpp"

namespace subjects {
namespace {

constexpr auto relaxed = memory_order_relaxed;

struct Cells {
  std::atomic<int> x = 0, y = 0;
  int a = 0, b = 0, c = 0, d = 0;
};

void fence_if(bool wanted, std::memory_order order) {
  if (wanted) std::atomic_thread_fence(order);
}

BUG(message_passing, "assertion") {
  Cells m;
  together(
      [&] { m.x.store(1, relaxed), m.y.store(1, memory_order_release); },
      [&] { m.a = m.y.load(fixed ? memory_order_acquire : relaxed), m.b = m.x.load(relaxed); });
  assert(m.a != 1 || m.b != 0);
}

BUG(message_passing_with_fences, "assertion") {
  Cells m;
  together(
      [&] { m.x.store(1, relaxed), fence_if(fixed, memory_order_release), m.y.store(1, relaxed); },
      [&] {
        m.a = m.y.load(relaxed), fence_if(true, memory_order_acquire), m.b = m.x.load(relaxed);
      });
  assert(m.a != 1 || m.b != 0);
}

BUG(store_buffering_with_fences, "assertion") {
  Cells m;
  const auto order = fixed ? memory_order_seq_cst : memory_order_acq_rel;
  together([&] { m.x.store(1, relaxed), fence_if(true, order), m.a = m.y.load(relaxed); },
           [&] { m.y.store(1, relaxed), fence_if(true, order), m.b = m.x.load(relaxed); });
  assert(m.a + m.b != 0);
}

BUG(store_buffering_with_one_fence, "assertion") {
  Cells m;
  together(
      [&] {
        m.x.store(1, relaxed), fence_if(fixed, memory_order_seq_cst), m.a = m.y.load(relaxed);
      },
      [&] { m.y = 1, m.b = m.x; });
  assert(m.a + m.b != 0);
}

BUG(independent_reads_of_independent_writes, "assertion") {
  Cells m;
  const auto order = fixed ? memory_order_seq_cst : memory_order_acquire;
  together([&] { m.x = 1; }, [&] { m.y = 1; },
           [&] { m.a = m.x.load(order), m.b = m.y.load(order); },
           [&] { m.c = m.y.load(order), m.d = m.x.load(order); });
  assert(m.a != 1 || m.b != 0 || m.c != 1 || m.d != 0);
}

BUG(write_to_read_causality, "assertion") {
  Cells m;
  together([&] { m.x.store(1, relaxed); },
           [&] { m.a = m.x.load(relaxed), m.y.store(1, fixed ? memory_order_release : relaxed); },
           [&] { m.b = m.y.load(memory_order_acquire), m.c = m.x.load(relaxed); });
  assert(m.a != 1 || m.b != 1 || m.c != 0);
}

BUG(release_sequence, "assertion") {
  Cells m;
  together([&] { m.x.store(1, relaxed), m.y.store(1, memory_order_release); },
           [&] {
             if (m.y.load(relaxed) == 1)
               fixed ? void(m.y.fetch_add(1, relaxed)) : m.y.store(2, relaxed);
           },
           [&] { m.a = m.y.load(memory_order_acquire), m.b = m.x.load(relaxed); });
  assert(m.a != 2 || m.b != 0);
}

CORRECT(reads_of_one_place_never_go_back) {
  Cells m;
  together([&] { m.x.store(1, relaxed), m.x.store(2, relaxed); },
           [&] { m.a = m.x.load(relaxed), m.b = m.x.load(relaxed); });
  assert(m.a <= m.b);
}

CORRECT(a_thread_sees_its_own_store) {
  Cells m;
  together([&] { m.x.store(1, relaxed), m.a = m.x.load(relaxed); }, [&] { m.x.store(2, relaxed); });
  assert(m.a != 0);
}

CORRECT(updates_are_never_stale) {
  Cells m;
  const auto add = [&] { m.x.fetch_add(1, relaxed); };
  together(add, add, add);
  assert(m.x.load(relaxed) == 3);
}

CORRECT(a_spinning_reader_sees_the_store_in_the_end) {
  Cells m;
  together([&] { m.x.store(1, relaxed); },
           [&] {
             while (m.x.load(relaxed) + m.y.load(relaxed) == 0) {
             }
           });
}

}  // namespace
}  // namespace subjects
