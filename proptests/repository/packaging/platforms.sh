#!/usr/bin/env bash
# platforms.sh NAME FILE...: the library's tests on another platform.
set -euxo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
runner=()
filter='*'

case $1 in
  libc++) compiler=(clang++-19 -stdlib=libc++ -fexperimental-library) ;;
  x86-32) compiler=(g++ -m32 -idirafter /usr/include/x86_64-linux-gnu) ;;
  aarch64)
    compiler=(aarch64-linux-gnu-g++)
    runner=(qemu-aarch64 -L /usr/aarch64-linux-gnu)
    ;;
  windows)
    compiler=(x86_64-w64-mingw32-g++-posix -static "-Wa,-mbig-obj")
    runner=(env WINEPREFIX="$scratch/wine" WINEDEBUG=-all wine)
    # Wine's server writes to that folder until it ends.
    trap 'WINEPREFIX=$scratch/wine wineserver --wait; rm -rf "$scratch"' EXIT
    # These need the destructors of thread_local variables, which MinGW 12 runs on freed memory.
    filter='-*EndSideBySide*:*WhileManyAreStillEnding:*ByAWorkersOwnVariable'
    ;;
esac

gtest=/usr/src/googletest/googletest
flags=(-std=c++20 -Isrc -isystem "$gtest/include" -isystem "$gtest")
for file in "${@:2}"; do echo "#include \"$PWD/proptests/$file\""; done >"$scratch/tests.cpp"
"${compiler[@]}" "${flags[@]}" -Wall -Wextra -Werror -c "$scratch/tests.cpp" -o "$scratch/tests.o"
"${compiler[@]}" "${flags[@]}" "$scratch/tests.o" "$gtest"/src/gtest{-all,_main}.cc -o "$scratch/tests.exe"

# passes TIMES FILTER. Wine exits with 0 after a crash, so the passes are counted too.
passes() {
  "${runner[@]}" "$scratch/tests.exe" --gtest_brief=1 --gtest_repeat="$1" --gtest_filter="$2" | tee "$scratch/output"
  [[ $(grep -cF '[  PASSED  ]' "$scratch/output") == "$1" ]]
}
passes 1 "$filter"
# One run can miss a lost wake-up in a stop callback, or the detaching of a thread that is ending.
passes 300 '*LetsAStoppedPoolTerminate'
passes 10 '*ByATaskWhileExecuteIsStillReturning'
