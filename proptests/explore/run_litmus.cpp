// Runs the litmus program that its arguments spell, and writes what the loads gave to descriptor 3.
// Each argument is a thread, as `Operation::text` in ../litmus_model.hpp writes it.
#include <unistd.h>

#include <array>
#include <atomic>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "../../src/explore/threads/for_tests.hpp"

int main(int count, char** words) {
  std::array<std::atomic<int>, 2> places{};
  std::vector<std::string> seen(static_cast<std::size_t>(count));
  const auto run = [&](std::string_view text, std::string& values) {
    for (; text.size() >= 5; text.remove_prefix(5)) {
      std::atomic<int>& place = places[static_cast<std::size_t>(text[1] - 'x')];
      const auto order = static_cast<std::memory_order>(text[2] - '0');
      const int value = text[3] - '0';
      if (text[0] == 'R') values += std::to_string(place.load(order));
      if (text[0] == 'W') place.store(value, order);
      if (text[0] == 'U') values += std::to_string(place.exchange(value, order));
      if (int expected = text[4] - '0'; text[0] == 'C') {
        place.compare_exchange_strong(expected, value, order);
        values += std::to_string(expected);
      }
      if (text[0] == 'F') std::atomic_thread_fence(order);
    }
  };
  // A `std::jthread` has atomics of its own, which would multiply the executions.
  std::vector<std::thread> threads;
  threads.reserve(seen.size());
  for (int i = 1; i < count; ++i)
    threads.emplace_back([&, i] { run(words[i], seen[static_cast<std::size_t>(i)]); });
  for (std::thread& thread : threads) thread.join();
  std::string line;
  for (const std::string& values : seen) line += values;
  for (const auto& place : places) line += std::to_string(place.load());
  line += '\n';
  lockstep_detail_tell(line.data(), line.size());
}
