// Between a search and the world outside it: input, real files, exit statuses and native runs.
#include "explore_command.hpp"

namespace lockstep::tests {
namespace {

constexpr auto with_a_thread = R"(#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
int count;
pthread_mutex_t mutex;
void* add(void* unused) { ++count; return unused; }
void* lock(void* unused) { pthread_mutex_lock(&mutex); return unused; }
void* meet(void* unused) { lock(0), pthread_mutex_unlock(&mutex); return unused; }
void twice(void* (*body)(void*)) {
  pthread_t other;
  pthread_create(&other, 0, body, 0);
  body(0);
  pthread_join(other, 0);
}
)";

class ExploreOutside : public Explore {
 protected:
  /// Builds `./program` with `lockstep-cc`, and runs `script` beside it.
  process::Finished with(const std::string& code, const std::string& script) {
    const std::string compiler = LOCKSTEP_BUILD "/bin/lockstep-cc";
    expect(process::run({compiler, "-include", "errno.h", file(with_a_thread + code, "program.c"),
                         "-o", path("program")}),
           0, {});
    return process::run(
        {"env", "LOCKSTEP_SCHEDULES=20", "lockstep=" + built_command, "sh", "-c", script},
        process::Errors::merged, path(""));
  }
};

TEST_F(ExploreOutside, AProgramWhoseThreadsComeLateIsSearched) {
  expect(with("int main(void) { if (fork() == 0) twice(add); wait(0); }", "./program"), 1,
         {"data-race"});
  const std::string reads = R"(int main(void) { if (getchar() != 'x') return 1; twice(add); })";
  expect(with(reads, "echo x | ./program"), 1, {"data-race"});
  expect(with(reads, "echo x | $lockstep explore program"), 1, {"data-race"});
  expect(with(reads, "./program"), 1, {"exits with status 1"});
  const std::string host = R"(#include <dlfcn.h>
int main(void) { ((void (*)(void))dlsym(dlopen("./plugin.so", RTLD_NOW), "run"))(); })";
  std::ignore = file(host, "host.c");
  expect(
      with("void run(void) { twice(add); } int main(void) {}",
           "cc=${lockstep}-cc; $cc -shared -fPIC program.c -o plugin.so && $cc host.c && ./a.out"),
      1, {"data-race"});
}

TEST_F(ExploreOutside, AToolGetsItsInputAndMayNotStartAThread) {
  expect(with("int main(void) { printf(\"<%c>\", getchar()); }", "echo x | ./program"), 0, {"<x>"});
  // The trial has an ID that Linux never gives.
  expect(with("int main(void) { if (getpid() < 5000000) twice(add); }", "./program"), 2,
         {"LOCKSTEP_NATIVE=0"});
}

TEST_F(ExploreOutside, ASkipStaysASkipAndThreadsCanBeRequired) {
  expect(with("int main(void) { twice(meet); return 77; }", "./program"), 77, {"skipped"});
  expect(with("int main(void) { return 77; }", "$lockstep explore program --json"), 77,
         {"skipped"});
  expect(with("int main(void) {}", "LOCKSTEP_REQUIRE_THREADS=1 ./program"), 3,
         {"no two threads met"});
  expect(with("int main(void) { twice(meet); }", "$lockstep explore program --require-threads"), 0,
         {"No failure"});
}

TEST_F(ExploreOutside, AnInheritedFileIsNotChanged) {
  expect(with(R"(int main(void) {
  char text[9] = "";
  twice(meet);
  if (write(5, "line", 4) != 4 || write(6, "new", 3) != 3 || pread(6, text, 8, 0) != 4) abort();
  return ftruncate(6, 0) || text[0] != 'n' || text[3] != 't' || getchar() != 'k';
})",
              "printf kept >log; ./program <log 5>>log 6<>log && echo \"<$(cat log)>\""),
         0, {"20 schedules", "<kept>"});
}

TEST_F(ExploreOutside, AfterAPassTheProgramCanRunForReal) {
  const std::string copies = R"(int main(int words, char** unused) {
  twice(words == 1 ? meet : add);
  fputc(getchar(), fopen("made", "a"));
  puts("output");
})";
  expect(with(copies, "echo x | LOCKSTEP_THEN_RUN=1 ./program >out && echo \"<$(cat made out)>\""),
         0, {"No failure", "<xoutput>"});
  expect(with(copies, "rm made; $lockstep explore program --then-run -- race || test ! -e made"), 0,
         {"data-race"});
}

TEST_F(ExploreOutside, AThreadCanEndWhileItWaitsForAMutex) {
  expect(with(R"(void leave(int signal) { pthread_exit(0); }
void* cancellable(void* unused) { pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, 0); return lock(unused); }
void finish(int status, void* unused) { _exit(status != 5); }
int main(void) {
  pthread_t one, other;
  on_exit(finish, 0), signal(SIGUSR1, leave), lock(0);
  pthread_create(&one, 0, lock, 0), pthread_create(&other, 0, cancellable, 0);
  pthread_kill(one, SIGUSR1), pthread_cancel(other);
  return pthread_join(one, 0) + pthread_join(other, 0) + 5;
})",
              "./program"),
         0, {"No failure"});
}

TEST_F(ExploreOutside, RustsTestsAreSearchedCaseByCase) {
  std::ignore = file(R"(use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
#[test]
fn loses() {
    let count = AtomicU32::new(0);
    let add = || count.store(count.load(SeqCst) + 1, SeqCst);
    std::thread::scope(|scope| (scope.spawn(add), add()).1);
    assert_eq!(count.load(SeqCst), 2);
}
#[test]
fn sends() {
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || (0..3).for_each(|n| sender.send(vec![n]).unwrap()));
    assert_eq!(receiver.iter().flatten().sum::<i32>(), 3);
}
#[test]
#[ignore]
fn left_out() {}
)",
                     "cases.rs");
  const auto result = process::run({"env", "RUSTC_BOOTSTRAP=1", "rustc", "--edition=2021", "--test",
                                    "-g", "-Zsanitizer=thread", "-Zexternal-clangrt",
                                    "-Cunsafe-allow-abi-mismatch=sanitizer",
                                    std::string("-Clinker=") + LOCKSTEP_BUILD "/bin/lockstep-cc",
                                    path("cases.rs"), "-o", path("cases")});
  expect(result, 0, {});
  expect(process::run({"env", "LOCKSTEP_SCHEDULES=200", path("cases")}), 1,
         {"1 passed, 1 failed, 1 skipped", "cases.rs:5", "[   FAILED ] loses"});
  expect(process::run({path("cases"), "no_such_test"}), 0, {"No test case"});
}

}  // namespace
}  // namespace lockstep::tests
