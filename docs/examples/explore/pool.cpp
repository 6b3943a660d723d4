// A task destroys the pool that runs it, perhaps while `execute` has yet to return.
#include <latch>
#include <lockstep/lockstep.hpp>

int main() {
  static std::latch done(1);
  auto* pool = new lockstep::ThreadPoolExecutor({.core_pool_size = 1});
  pool->execute([pool] {
    delete pool;
    done.count_down();
  });
  done.wait();
}
