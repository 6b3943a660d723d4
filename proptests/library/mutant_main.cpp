// Runs the library's tests on the mutant that LOCKSTEP_MUTANT names.
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

namespace {

/// A mutant that hangs a test is killed, and the process must end to say so.
class EndHangs : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override { alarm(8); }
};

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
#ifndef __SANITIZE_ADDRESS__  // Its shadow memory would count.
  const rlimit memory{rlim_t{3} << 30U, RLIM_INFINITY};
  setrlimit(RLIMIT_DATA, &memory);
#endif
  testing::UnitTest::GetInstance()->listeners().Append(new EndHangs);
  return RUN_ALL_TESTS();
}
