#!/usr/bin/env bash
# ./run test [--quick | --full] [CTEST OPTION...], or ./run test --properties [SEED]
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
# shellcheck source=.ci/setup.sh
source "$root/.ci/setup.sh"
cd "$root"

# run_tests FOLDER [CTEST OPTION...]
run_tests() {
  # One more than the processors, because many tests mostly wait.
  ctest --output-on-failure --no-tests=error -j "$(($(nproc) + 1))" --test-dir "$@"
  # CTest counts a test as skipped if "[  SKIPPED ]" is anywhere in its output, even if it failed.
  # Other tests may show failures that they expect.
  awk '/^[0-9]+\/[0-9]+ Testing: / { test = $3; skipped = 0 }
    /\[  SKIPPED \]/ { skipped = 1 }
    skipped && /^ *[0-9]+ FAILED TESTS?$/ { print test " failed, though CTest counts it as skipped."; failed = 1 }
    END { exit failed }' "$1/Testing/Temporary/LastTest.log"
}
strict=(-DLOCKSTEP_BUILD_TESTS=ON -DCMAKE_COMPILE_WARNING_AS_ERROR=ON)
options=("${strict[@]}")

if [[ ${1:-} == --quick ]]; then
  shift
  need "${basics[@]}" "${testers[@]}"
  build release quick-tests
  run_tests build/release -L quick "$@"
  exit
fi

if [[ ${1:-} == --properties ]]; then
  seed=${2:-$SRANDOM}
  need "${basics[@]}" "${testers[@]}" "${clang[@]}"
  build release property-tests pool-stateful-tests
  build tsan pool-stateful-tests
  echo "To repeat this: ./run test --properties $seed"
  export RC_PARAMS="seed=$seed max_success=3000"
  build/release/bin/property-tests --gtest_random_seed=$((seed % 99999 + 1))
  build/release/bin/pool-stateful-tests
  build/tsan/bin/pool-stateful-tests
  exit
fi

which_tests=(-LE full)
targets=(all)
if [[ ${1:-} == --full ]]; then
  shift
  which_tests=()
  targets+=(mutant-programs explored-library-tests)
  need "${basics[@]}" "${testers[@]}" "${clang[@]}" "${platforms[@]}" "${projects[@]}"
  build debug lockstep-bugs
fi

need "${basics[@]}" "${testers[@]}" "${clang[@]}" "${provers[@]}" "${ruby[@]}" "${tomcat[@]}" \
  "${jboss[@]}" "${peers[@]}" "${others_code[@]}" "${explorers[@]}" "${explored[@]}" \
  "${toolchains[@]}" "${linters[@]}"
need_java
need_rust
# This build is a few large files, and would leave the other processors idle. Its preset makes the sanitizer's
# checks calls, not inline code, which halves the time to compile it.
build asan library-tests asio-tests contract-tests &
build tsan library-tests asio-tests pool-stateful-tests lockstep-stress lockstep-stress-bugs
wait $!
options+=(-DLOCKSTEP_BUILD_PROOF=ON -DLOCKSTEP_BUILD_BENCH=ON)
build release "${targets[@]}"
.ci/lint.sh

# One run of ctest over the three builds, so that there is one summary.
echo 'subdirs(release tsan asan)' >build/CTestTestfile.cmake
run_tests build "${which_tests[@]}" "$@"
