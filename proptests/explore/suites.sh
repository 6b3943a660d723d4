#!/usr/bin/env bash
# suites.sh BUILD [SUITE...]: explores other people's tests of threads, and prints the table of
# docs/explore-results.md. It fails at a difference that suite_differences.txt does not list.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
# shellcheck source=proptests/explore/debian_source.sh
source "$here/debian_source.sh"
bin=$(readlink -f "$1")/bin
shift
mkdir -p "$bin/../projects"
cd "$bin/../projects"
export PATH=$bin:$PATH LOCKSTEP_SCHEDULES=5 LOCKSTEP_TIME=5s LOCKSTEP_JSON=1 LOCKSTEP_STATUS_ONLY=1

# Prints `pass`, `refused`, `unfinished` or the kind of the failure.
search() {
  { LOCKSTEP_NATIVE=0 timeout 20 "$1" 2>"$1.errors" </dev/null || true; } |
    jq -rs '.[0] // {verdict: "unfinished"} | if .verdict == null then "refused" else .kind // .verdict end'
}

# judge_as_native TEST PROGRAM: it should pass, unless it fails natively too.
judge_as_native() {
  local got
  got=$(search "$2")
  if [[ $got == pass || $got == refused ]]; then
    echo "$1 $got $got"
  elif LOCKSTEP_NATIVE=1 timeout 30 "$2" &>/dev/null </dev/null; then
    echo "$1 pass $got"
  else
    echo "$1 $got $got"
  fi
}

# Each suite has two functions. `list_` enters it and names its tests. `judge_` prints a test's name,
# what is expected and what explore says, or nothing if the test does not build.

list_posix() {
  unpack bookworm posixtestsuite
  # Left out are those that could change the machine when they run natively.
  grep -LE 'clock_settime|kill *\(-1|sete?uid|SCHED_(FIFO|RR)' \
    conformance/interfaces/{pthread_*,sem_*,timer_*,fork}/[0-9]*-*[0-9].c
}
judge_posix() {
  lockstep-cc -w -D_GNU_SOURCE -Iinclude "$1" -o "$1.out" &>/dev/null || return 0
  # Most of them signal through plain variables.
  LOCKSTEP_RACES=ignore judge_as_native "$1" "./$1.out"
}

list_libstdcxx() {
  local tests=libstdc++-v3/testsuite
  unpack bookworm gcc-12 '*/gcc-*-dfsg.tar.xz'
  [[ -d $tests ]] || tar -xf gcc-*-dfsg.tar.xz --strip-components 1 --wildcards "*/$tests/"{30_threads,29_atomics,util}
  grep -rlE 'dg-do +run' "$tests"/{30_threads,29_atomics} --include '*.cc' | xargs grep -L 'dg-xfail\|c++1[147]_only' | sort
}
judge_libstdcxx() {
  lockstep-c++ -w -std=gnu++20 -Ilibstdc++-v3/testsuite/util "$1" -o "$1.out" &>/dev/null || return 0
  judge_as_native "$1" "./$1.out"
}

list_tsan() {
  unpack bookworm llvm-toolchain-19 '*/compiler-rt/test/tsan' '*/compiler-rt/test/sanitizer_common/*.h'
  # The tests order their threads with a barrier that the sanitizer does not see. This one is relaxed.
  cat >barrier.c <<'END'
#include <sched.h>
void __tsan_testonly_barrier_init(unsigned* barrier, unsigned threads) { *barrier = threads; }
void __tsan_testonly_barrier_wait(unsigned* barrier) {
  const unsigned before = __atomic_fetch_add(barrier, 1 << 10, __ATOMIC_RELAXED), threads = before & 1023;
  while ((__atomic_load_n(barrier, __ATOMIC_RELAXED) >> 10) / threads == (before >> 10) / threads) sched_yield();
}
END
  LOCKSTEP_CC=clang-19 lockstep-cc -c barrier.c
  # Only those that are built and run once with no option, and that expect a race or no report.
  cd compiler-rt/test/tsan
  grep -lE '^// RUN: %clang(xx)?_tsan (-O[0-2] )?%s -o %t && (%deflake )?%run %t( 2>&1)? \| FileCheck %s$' ./*.c ./*.cpp |
    xargs grep -LE 'java.h|REQUIRES|CHECK.*ThreadSanitizer: *[^d h]' | xargs grep -LE 'CHECK.*ThreadSanitizer: *d[^a]'
}
judge_tsan() {
  local compiler=lockstep-c++ expected=pass got
  [[ $1 == *.cpp ]] || compiler=lockstep-cc
  LOCKSTEP_CC=clang-19 LOCKSTEP_CXX=clang++-19 $compiler -w -O1 -I.. "$1" ../../../barrier.o -o "$1.out" &>/dev/null || return 0
  if grep -qE 'CHECK: *(WARNING: )?ThreadSanitizer: *(data race|heap-use)' "$1"; then expected=race; fi
  got=$(LOCKSTEP_SCHEDULES=500 search "$1.out")
  [[ $got != data-race && $got != use-after-free ]] || got=race
  [[ $got != refused ]] || expected=$got
  echo "$1 $expected $got"
}

export -f search judge_as_native judge_posix judge_libstdcxx judge_tsan
(($#)) || set -- posix tsan libstdcxx
echo '| Suite | Tests | As expected | Refused | Differs |'
echo '|---|--:|--:|--:|--:|'
for suite; do (
  tests=$PWD/$suite.tests results=$PWD/$suite.results
  "list_$suite" >"$tests"
  # shellcheck disable=SC2016 # The inner shell's.
  xargs -a "$tests" -n 1 -P "$((2 * $(nproc)))" bash -c '"$0" "$1"' "judge_$suite" | sort >"$results"
  awk -v suite="$suite" '
    NR == FNR { known[$1]; next }
    { sub(/^(\.|conformance\/interfaces|libstdc\+\+-v3\/testsuite)\//, "", $1); ++all }
    $3 == "refused" { ++refused; next }
    $2 == $3 { ++same; next }
    $1 in known { ++explained; next }
    { print "to look into: " $0 >"/dev/stderr"; ++unknown }
    END { printf "| %s | %d | %d | %d | %d |\n", suite, all, same, refused, explained; exit unknown || !all }
  ' "$here/suite_differences.txt" "$results"
) done
