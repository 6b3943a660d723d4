#!/usr/bin/env bash
# For each ordinary mistake, the compiler's first error is a sentence of ours.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

compile() { g++ -std=c++20 -Isrc -I"$scratch" "$@"; }
echo '#include <lockstep/lockstep.hpp>
using namespace std::chrono_literals;' >"$scratch/all.hpp"
compile "$scratch/all.hpp" -o "$scratch/all.hpp.gch"

# mistake CODE WORDS
mistake() {
  cat >"$scratch/mistake.cpp" <<END
#include "all.hpp"
void use(lockstep::ScheduledThreadPoolExecutor& pool, lockstep::TaskGroup& group,
         lockstep::Future<int> number, lockstep::Future<void> nothing) { $1; }
END
  if compile -fsyntax-only -fmax-errors=1 "$scratch/mistake.cpp" 2>"$scratch/errors"; then
    echo "This compiles: $1"
    exit 1
  fi
  if ! grep -m 1 'error:' "$scratch/errors" | grep -q "Lockstep: .*$2"; then
    echo "The first error does not say \"$2\" of: $1"
    cat "$scratch/errors"
    exit 1
  fi
}

mistake 'number.then(pool, [](std::string) {})' "take the future's value"
mistake 'number.then(pool, [] {})' "take the future's value"
mistake 'nothing.then(pool, [](int) {})' 'nothing after a Future<void>'
mistake 'number.then([](int) {})' 'needs the pool'
mistake 'number.and_then(pool, [](int n) { return n; })' 'must return a future'
mistake 'number.recover(pool, [](const std::exception&) { return 0; })' 'take a std::exception_ptr'
mistake 'number.recover(pool, [](std::exception_ptr) {})' 'return what the future gives'
mistake 'pool.execute([](int) {})' 'callable with no arguments'
mistake 'pool.submit(42)' 'callable with no arguments'
mistake 'pool.submit([](int&) {}, 1)' 'gets as rvalues'
mistake 'pool.schedule([] {}, 100)' 'needs a unit'
mistake 'pool.schedule([](int) {}, 1s)' 'callable with no arguments'
mistake 'group.run([](int) {})' 'callable with no arguments'
mistake 'lockstep::parallel_for(pool, 0, 9, [] {})' 'callable with one index'
