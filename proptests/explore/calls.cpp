// Makes the calls that its arguments spell, one at a time on two threads, and writes each result to
// descriptor 3. It is built both natively and for `explore`, and the two must agree.
#include "calls.hpp"

#include <semaphore.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <functional>
#include <optional>
#include <thread>

#include "../../src/explore/threads/for_tests.hpp"

namespace {

class Caller {
 public:
  explicit Caller(int its_number) : number(its_number) {}
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  ~Caller() {
    work_ = nullptr;
    sem_post(&asked_);
    thread_.join();
    calls::note_end_of(number);
  }

  void run(std::function<void()> work) {
    work_ = std::move(work);
    sem_post(&asked_);
    sem_wait(&done_);
  }

  const int number;

 private:
  std::function<void()> work_;
  sem_t asked_{};
  sem_t done_{};
  const int made_ = sem_init(&asked_, 0, 0) + sem_init(&done_, 0, 0);
  std::thread thread_{[this] {
    while (sem_wait(&asked_), work_) work_(), sem_post(&done_);
  }};
};

}  // namespace

/// The first argument picks the kind of calls. Then each call is two numbers: which, and its
/// choices.
int main(int count, char** words) {
  const std::array kinds{calls::lock_calls, calls::process_calls, calls::descriptor_calls,
                         calls::file_calls};
  const std::vector<calls::Call> table = kinds[std::stoul(words[1]) % kinds.size()]();
  std::string results;
  std::array<std::optional<Caller>, 2> callers;
  for (int i = 2, threads = 0; i + 1 < count; i += 2) {
    const auto number = static_cast<unsigned>(std::stoul(words[i + 1]));
    auto& caller = callers[number % 2];
    if (!caller || number % 31 == 0) caller.emplace(++threads);
    const calls::Call& call = table[std::stoul(words[i]) % table.size()];
    caller->run([&] {
      calls::Choices choices(number, caller->number);
      const long result = call.make(choices);
      if (result == calls::skipped) return;
      results +=
          std::to_string(caller->number) + ' ' + call.name + ' ' + std::to_string(result) + '\n';
    });
  }
  results += "end\n";
  if (lockstep_detail_tell != nullptr)
    return lockstep_detail_tell(results.data(), results.size()), 0;
  return write(3, results.data(), results.size()) < 0 ? 1 : 0;
}
