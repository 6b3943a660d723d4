#!/usr/bin/env bash
# projects.sh BUILD [PROJECT...]: explores the threaded tests of other projects, unchanged, and then
# again with one planted bug. Prints the table of docs/explore-results.md. It fails at a finding that
# `true_findings` does not list, and at a planted bug that is missed.
set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=proptests/explore/debian_source.sh
source "$(dirname "$0")/debian_source.sh"
bin=$(readlink -f "$1")/bin
shift
mkdir -p "$bin/../projects"
cd "$bin/../projects"
export PATH=$bin:$PATH CC=lockstep-cc CXX=lockstep-c++

# Each was read in the project's source. docs/found.md gives the reasons.
true_findings='["size_approx", "clone async", "signal_multiple_loops", "pipe",
  "ClientProblemDetectionTest.ContentProvider"]'

# search NAME SCHEDULES TIME [OPTION...] PROGRAM [-- ARGUMENTS]: one line of JSON for each case.
search() {
  { lockstep explore --json --seed 1 --schedules "$2" --time "$3" "${@:4}" 2>/dev/null || true; } |
    jq -c --arg name "$1" '(.cases // [.])[] |
      {test: (.test // $name), verdict: (.verdict // "unsupported"), threads, kind, message: (.message // .error),
        first_screen: (.details // "" | split("\n")[:20] | join("\n"))}'
}

# Each project has three functions. `build_` builds it, and `search_` searches its threaded cases.
# `plant_` names a file, a change to it for sed, the search that must then fail, and perhaps the function
# that the report's first screen must name.

build_libuv() {
  cmake -B build -G Ninja -DLIBUV_BUILD_TESTS=ON -DLIBUV_BUILD_BENCH=OFF -DCMAKE_C_FLAGS=-O1
  ninja -C build uv_run_tests_a
}
search_libuv() {
  local name files=(test/test-{async,barrier,condvar,eintr-handling,embed,getaddrinfo,getnameinfo}.c
    test/test-{mutexes,semaphore,signal-multiple-loops,thread,thread-equal,threadpool,threadpool-cancel}.c)
  # Given a name twice, the runner calls that test and starts no process.
  for name in ${1:-$(sed -n 's/^TEST_IMPL(\(.*\)).*/\1/p' "${files[@]}")}; do
    UV_RUN_AS_ROOT=1 search "$name" 50 20s build/uv_run_tests_a -- "$name" "$name"
  done
}
plant_libuv() {
  plant src/threadpool.c '/^void uv__work_done/,/^}/{/wq_mutex/d}' threadpool_multiple_event_loops
}

build_leveldb() {
  local test
  cmake -B build -G Ninja -DLEVELDB_BUILD_TESTS=OFF -DLEVELDB_BUILD_BENCHMARKS=OFF -DHAVE_SNAPPY=0 \
    -DHAVE_CRC32C=0 -DHAVE_TCMALLOC=0 -DCMAKE_CXX_FLAGS=-O2
  ninja -C build leveldb
  for test in db/db_test util/env_test db/skiplist_test; do
    local flags=(-O2 -w -fno-rtti -I. -Iinclude -Ibuild/include -DLEVELDB_PLATFORM_POSIX)
    [[ -f build/${test#*/}.o ]] || $CXX "${flags[@]}" -c "$test.cc" -o "build/${test#*/}.o"
    [[ -f build/testutil.o ]] || $CXX "${flags[@]}" -c util/testutil.cc -o build/testutil.o
    $CXX "build/${test#*/}.o" build/testutil.o build/libleveldb.a -lgmock -lgtest -lbenchmark -o "build/${test#*/}"
  done
}
search_leveldb() {
  search env_test 200 20s build/env_test
  [[ $# == 0 ]] || return 0
  search skiplist_test 1 150s build/skiplist_test
  # Its `main` runs benchmarks first, and takes no flag for them.
  BENCHMARK_FILTER=none search db_test 1 200s build/db_test
}
plant_leveldb() { plant util/env_posix.cc '/background_work_cv_.Signal()/d' env_test; }

build_spdlog() {
  cmake -B build -G Ninja -DSPDLOG_BUILD_TESTS=ON -DSPDLOG_BUILD_EXAMPLE=OFF -DSPDLOG_FMT_EXTERNAL=ON \
    -DCMAKE_BUILD_TYPE=Debug
  ninja -C build spdlog-utests
}
search_spdlog() {
  search spdlog 5 100s build/tests/spdlog-utests -- "${1:-[async],[periodic_flush],[bactrace],*async*}"
}
plant_spdlog() { plant include/spdlog/details/thread_pool-inl.h 's/t.join()/t.detach()/' 'basic async test*'; }

build_zstd() { make -C tests poolTests MOREFLAGS=-O0; }
search_zstd() { search poolTests 20 30s tests/poolTests; }
plant_zstd() {
  plant lib/common/pool.c '/^static void POOL_join(/,/^}/{/ZSTD_pthread_mutex_/d}' poolTests
}

build_httplib() { $CXX -w -I. test/test.cc -lgtest_main -lgtest -o test/tests; }
search_httplib() (
  cd test
  # Every case that stops a server would end at this one race.
  echo 'race:httplib::Server::stop' >suppressions
  search httplib 3 200s --suppressions suppressions ./tests -- "--gtest_filter=${1:--*_Online}"
)
plant_httplib() {
  plant httplib.h '/void enqueue(std::function<void()> fn) override/,/^  }/{/unique_lock/d}' ServerTest.GetMethod200
}

build_readerwriterqueue() {
  $CXX -O2 -std=c++11 -w tests/unittests/unittests.cpp tests/common/simplethread.cpp -o unittests
}
search_readerwriterqueue() {
  local name
  for name in ${1:-threaded peek pop size_approx blocking blocking_circular_buffer}; do
    search "$name" 2 60s ./unittests -- --disable-prompt --run "$name"
  done
}
plant_readerwriterqueue() { plant readerwriterqueue.h '/fence(memory_order_release);/d' peek; }

build_atomic_queue() {
  $CXX -O2 -std=c++14 -w -Iinclude -DBOOST_TEST_DYN_LINK src/tests.cc -lboost_unit_test_framework -o tests
}
search_atomic_queue() { search tests 1 120s ./tests -- "--run_test=${1:-*}"; }
plant_atomic_queue() {
  plant include/atomic_queue/defs.h 's/R = std::memory_order_release/R = std::memory_order_relaxed/' stress_AtomicQueue2
}

build_nng() {
  cmake -B explored -G Ninja
  cmake --build explored
}
search_nng() {
  local test
  # A comment in that function says that its checks race.
  echo 'race:nni_aio_begin' >suppressions
  # Left out are scripts, and tests that need the internet.
  ctest --test-dir explored --show-only=json-v1 -R "${1:-.}" -E 'nngcat|resolver|httpclient|inproc_(lat|thr)' |
    jq -r '.tests[].command[0]' | while read -r test; do
    search "${test##*/}" 3 5s --suppressions suppressions "$test" </dev/null
  done
}
plant_nng() {
  plant src/sp/protocol/pair0/pair.c '/^pair0_send_sched(/,/^}/{/nni_mtx_/d}' pair0_test pair0_send_sched
}

build_libevent() {
  cmake -B explored -G Ninja -DEVENT__DISABLE_OPENSSL=ON -DEVENT__LIBRARY_TYPE=STATIC
  cmake --build explored
}
search_libevent() {
  local name
  # Threads that assign events all set this flag, with no lock.
  echo 'race:event_debug_mode_too_late' >suppressions
  for name in ${1:-basic forking conditions_simple no_events}; do
    search "$name" 3 30s --suppressions suppressions explored/bin/regress -- "thread/$name"
  done
}
plant_libevent() {
  plant event.c '/^event_add(/,/^}/{/EVBASE_.*_LOCK/d}' basic 'in event_add_nolock_'
}

build_pigz() { make CC="$CC"; }
search_pigz() { search pigz 20 30s ./pigz -- -c -b 32 -p 3 pigz.c; }
plant_pigz() { plant pigz.c '/^local void drop_space(/,/^}/{/possess(pool->have)/d}' pigz drop_space; }

plant() (
  cp "$1" original
  # shellcheck disable=SC2064 # The name is fixed now.
  trap "cat original >'$1'" EXIT
  sed -i "$2" "$1"
  if cmp -s original "$1"; then exit 1; fi
  "build_$project" >>build.log 2>&1
  "search_$project" "$3" | jq -rse --arg guilty "${4:-}" \
    'map(select(.verdict == "fail" and (.first_screen | contains($guilty))))[0].kind'
)

declare -A packages=([libuv]='bookworm libuv1' [leveldb]='bookworm leveldb' [spdlog]='bookworm spdlog'
  [zstd]='bookworm libzstd' [httplib]='bookworm cpp-httplib' [readerwriterqueue]='bookworm readerwriterqueue'
  [atomic_queue]='trixie libatomic-queue' [nng]='bookworm nng' [libevent]='bookworm libevent' [pigz]='trixie pigz')
(($#)) || set -- libuv leveldb spdlog zstd httplib readerwriterqueue atomic_queue nng libevent pigz

echo '| Project | Threaded cases | Pass | True finding | No verdict | Planted bug, found as |'
echo '|---|--:|--:|--:|--:|---|'
for project; do (
  # shellcheck disable=SC2086 # Two words.
  unpack ${packages[$project]}
  "build_$project" >build.log 2>&1
  "search_$project" >cases.json
  jq -sr --argjson known "$true_findings" --arg project "$project" --arg planted "$("plant_$project")" '
    def count(is): map(select(is)) | length;
    map(select(.verdict == "fail" and (.test | IN($known[]) | not))) as $unknown |
    if $unknown != [] then error("findings to look into: \($unknown)")
    elif $planted == "null" or $planted == "" then error("\($project): the planted bug was missed") else . end |
    # A case with no verdict counts as threaded, since it may have stopped before its second thread.
    map(select(.verdict != "skipped" and (.verdict != "pass" or .threads > 1))) |
    count(.verdict == "pass") as $pass | count(.verdict == "fail") as $fail |
    "| \($project) | \(length) | \($pass) | \($fail) | \(length - $pass - $fail) | \($planted) |"' cases.json
) done
