// Built with -DPLUGIN, a plugin that uses a pool. Otherwise, a host that loads and unloads it more
// often than a process has thread keys.
#ifdef PLUGIN
#include <lockstep/pool.hpp>

// Larger than the stack that is asked for, from which the C library takes it.
thread_local volatile char scratch[256 << 10];

extern "C" void use_pool() {
  lockstep::ThreadPoolExecutor pool({.core_pool_size = 1, .stack_size = 128 << 10});
  pool.submit([] { scratch[0] = 1; }).get();
}
#else
#include <dlfcn.h>
#include <pthread.h>

#include <climits>

int main(int /*count*/, char** arguments) {
  for (int i = 0; i <= PTHREAD_KEYS_MAX; ++i) {
    void* plugin = dlopen(arguments[1], RTLD_NOW);
    reinterpret_cast<void (*)()>(dlsym(plugin, "use_pool"))();
    dlclose(plugin);
  }
  pthread_key_t key{};
  return pthread_key_create(&key, nullptr);
}
#endif
