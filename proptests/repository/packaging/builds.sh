#!/usr/bin/env bash
# builds.sh BUILD: an unedited project is explored through lockstep-cc, in each kind of build. Each
# also runs a probe and a generator, which must run for real.
set -euo pipefail
PATH=$1/bin:$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

cat >generate.c <<'END'
#include <stdio.h>
int main(int count, char** words) { return count != 2 || fputs("int hits;\n", fopen(words[1], "w")) < 0; }
END
cat >race.c <<'END'
#include <pthread.h>
#include "hits.h"
static void* count(void* unused) { ++hits; return unused; }
int main(void) {
  pthread_t other;
  pthread_create(&other, 0, count, 0);
  count(0);
  return pthread_join(other, 0);
}
END
cat >cases.cpp <<'END'
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>
TEST_CASE("discovered") { CHECK(1 == 2); }
END
printf 'all: race\nhits.h: generate\n\t./generate $@\nrace.o: hits.h\nrace: race.o\n' >Makefile
cat >configure.ac <<'END'
AC_INIT([race], [1])
AC_PROG_CC
AC_CHECK_SIZEOF([int])
AC_RUN_IFELSE([AC_LANG_PROGRAM([[#include <pthread.h>
  #include <stdio.h>
  void* f(void* p) { fputs("yes", fopen("threads", "w")); return p; }]],
  [[pthread_t t; pthread_create(&t, 0, f, 0); pthread_join(t, 0);]])], [], [AC_MSG_ERROR([no threads])])
AC_OUTPUT
END
cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.21)
project(race C CXX)
enable_testing()
add_executable(generate generate.c)
add_custom_command(OUTPUT hits.h COMMAND generate hits.h)
add_executable(race race.c hits.h)
target_include_directories(race PRIVATE ${PROJECT_BINARY_DIR})
add_test(NAME race COMMAND race)
find_package(doctest REQUIRED)
include(doctest)
add_executable(cases cases.cpp)
doctest_discover_tests(cases)
END
cat >meson.build <<'END'
project('race', 'c')
assert(meson.get_compiler('c').run('#include <stdio.h>\nint main(void) { puts("4"); }').stdout() == '4\n')
hits = custom_target(output: 'hits.h', command: [executable('generate', 'generate.c'), '@OUTPUT@'])
test('race', executable('race', 'race.c', hits, dependencies: dependency('threads')))
END

finds_race() {
  if "$@" >found; then exit 1; fi
  grep 'data-race.*race.c:3' found
}

export CC=lockstep-cc CXX=lockstep-c++
cmake -B by-cmake -G Ninja --log-level=WARNING
cmake --build by-cmake
finds_race ctest --test-dir by-cmake --output-on-failure
grep 'discovered .*Failed' found
meson setup by-meson >/dev/null
finds_race meson test -C by-meson --print-errorlogs
autoconf
./configure >/dev/null
grep 'SIZEOF_INT 4' config.log
grep yes threads
for LOCKSTEP_CC in gcc clang-19; do
  export LOCKSTEP_CC
  make --always-make CFLAGS='-O2 -Werror -flto' LDFLAGS=-fsanitize=thread
  finds_race ./race
done
LOCKSTEP_NATIVE=1 ./race
