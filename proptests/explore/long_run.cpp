// A program that mostly computes, for measure.sh. Its argument is the number of rounds.
#include <algorithm>
#include <map>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <vector>

int main(int count, char** words) {
  const int rounds = count > 1 ? std::stoi(words[1]) : 100;
  std::mutex mutex;
  std::size_t total = 0;
  const auto work = [&](unsigned seed) {
    std::minstd_rand random(seed);
    for (int round = 0; round < rounds; ++round) {
      std::vector<std::size_t> numbers(10'000);
      std::ranges::generate(numbers, std::ref(random));
      std::ranges::sort(numbers);
      std::map<std::size_t, std::string> names;
      for (std::size_t i = 0; i < 1000; ++i) names[random() % 500] += std::to_string(numbers[i]);
      const std::scoped_lock lock(mutex);
      total += names.size();
    }
  };
  std::thread other(work, 1);
  work(2);
  other.join();
  return total == 0 ? 1 : 0;
}
