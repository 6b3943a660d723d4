#!/usr/bin/env bash
# test.sh BUILD: uses Lockstep from outside the checkout, in every way that the docs offer.
set -euxo pipefail
build=$1
root=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp -r "$root/proptests/repository/packaging" "$root/docs/examples" .

# The archive holds what `cmake --install` installs, and works wherever it is unpacked.
cmake --install "$build" --prefix installed >/dev/null
cpack --config "$build/CPackConfig.cmake" -B archive >/dev/null
mkdir prefix
tar -xf archive/lockstep-*.tar.gz -C prefix --strip-components 1
diff <(cd installed && find . -type f | sort) <(cd prefix && find . -type f | sort)
prefix/bin/lockstep check --seed 1 --schedules 1000
status=0
prefix/bin/lockstep check --seed 1 --schedules 1000000 --bug jdk-back-out --html page.html || status=$?
[[ $status == 1 && -s page.html ]]

mkdir source
cp -r "$root"/{CMakeLists.txt,LICENSE,cmake,model,proptests,spec,src,stress} source
git -C source init -q -b main
git -C source add .
git -C source -c user.name=test -c user.email=test@localhost commit -qm test
for how in find_package add_subdirectory FetchContent; do
  cmake -S packaging -B "$how" -G Ninja -DHOW="$how" -DFROM="$scratch/source" \
    -DCMAKE_PREFIX_PATH="$scratch/prefix" --log-level=WARNING
  cmake --build "$how"
  "$how/consumer"
  # One object and one link, with none of our flags, and no search for our tools' libraries.
  ninja -C "$how" -t commands >steps
  [[ $(wc -l <steps) == 2 ]]
  if grep -E -- '-Wall|-Werror|-O2|sanitize' steps; then exit 1; fi
  if grep -iE '^(boost|gtest|rapidcheck|fmt|cli11|nlohmann)' "$how/CMakeCache.txt"; then exit 1; fi
done

# The library alone suits any architecture, and does not pass for a copy with the simulator.
cmake -S source -B alone -DLOCKSTEP_BUILD_TOOLS=OFF --log-level=WARNING
cmake --install alone --prefix library >/dev/null
mkdir asks
cat >asks/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.21)
project(asks NONE)
set(CMAKE_SIZEOF_VOID_P 4)
set(Threads_FOUND TRUE)
file(WRITE ${CMAKE_BINARY_DIR}/FindThreads.cmake "add_library(Threads::Threads INTERFACE IMPORTED)")
set(CMAKE_MODULE_PATH ${CMAKE_BINARY_DIR})
find_package(lockstep 1.0 REQUIRED COMPONENTS ${WANTED})
END
cmake -S asks -B asks/library -DCMAKE_PREFIX_PATH="$scratch/library" --log-level=WARNING
for copy in library prefix; do
  if cmake -S asks -B "asks/sim-$copy" -DCMAKE_PREFIX_PATH="$scratch/$copy" -DWANTED=sim 2>refusal; then exit 1; fi
  grep 'lockstep::sim is not available' refusal
done

read -ra flags < <(PKG_CONFIG_PATH=prefix/share/pkgconfig pkg-config --cflags --libs lockstep)
for compiler in g++ clang++-19; do
  # The example's own unused parameter is the only warning allowed.
  "$compiler" -std=c++20 -Wall -Wextra -Wpedantic -Wconversion packaging/main.cpp "${flags[@]}" 2>warnings
  if grep 'warning:' warnings | grep -v 'main.cpp.*unused parameter'; then exit 1; fi
  ./a.out
done

# An unchanged program fails, replays, and passes with its fix, through the command and through CMake.
if [[ $(uname -m) == x86_64 ]]; then
  for compiler in g++ clang++-19; do
    export CXX=$compiler
    if prefix/bin/lockstep explore examples/explore/cache.cpp >found; then exit 1; fi
    token=$(sed -n 's/.*--replay \([^ ]*\) .*/\1/p' found)
    cmake -S examples -B "explore-$compiler" -G Ninja -DCMAKE_PREFIX_PATH="$scratch/prefix" --log-level=WARNING
    cmake --build "explore-$compiler" --target cache cache_fixed
    if LOCKSTEP_REPLAY=$token "explore-$compiler/cache" >replayed; then exit 1; fi
    diff <(sed '1d;$d' found) <(sed '$d' replayed)
    grep 'cache.cpp:14' replayed
    "explore-$compiler/cache_fixed"
  done
  unset CXX
  export PKG_CONFIG_PATH=$scratch/prefix/lib/pkgconfig
  read -ra flags < <(pkg-config --cflags lockstep-explore)
  g++ -std=c++20 "${flags[@]}" -c examples/explore/cache.cpp
  read -ra flags < <(pkg-config --libs lockstep-explore)
  g++ cache.o "${flags[@]}" -o by-pkg-config
  prefix/bin/lockstep-c++ -std=c++20 examples/explore/cache.cpp -o by-wrapper
  for program in by-pkg-config by-wrapper; do
    if "./$program" >found; then exit 1; fi
    grep 'data-race.*cache.cpp:14' found
  done
fi

cmake -S examples -B examples/build -G Ninja -DCMAKE_PREFIX_PATH="$scratch/prefix" --log-level=WARNING
for example in lost_update full_pool use_after_shutdown; do
  cmake --build examples/build --target "$example" "${example}_fixed"
  if "examples/build/$example" >found; then exit 1; fi
  token=$(sed -n 's/.*set LOCKSTEP_REPLAY=//p' found)
  [[ -n $token ]]
  if LOCKSTEP_REPLAY=$token "examples/build/$example" >replayed; then exit 1; fi
  diff <(grep -v '^\[' found) <(grep -v '^\[' replayed)
  cat found
  cp found "found-$example"
  "examples/build/${example}_fixed"
done

# The manual shows the first report. With LOCKSTEP_REFRESH_DOCS set, this writes it there.
lines='/^assertion: lost_update/,/LOCKSTEP_REPLAY=/'
sed -n "${lines}p" found-lost_update >shown
[[ -s shown ]]
if [[ -v LOCKSTEP_REFRESH_DOCS ]]; then
  sed -i -e '/^assertion: lost_update/r shown' -e "${lines}d" "$root/docs/simulator.md"
fi
diff shown <(sed -n "${lines}p" "$root/docs/simulator.md")

cmake --build examples/build --target queue_test queue_test_fixed queue_test_sanitized
examples/build/queue_test_fixed
examples/build/queue_test_sanitized
if [[ $(uname -m) == x86_64 ]]; then
  if examples/build/queue_test >found; then exit 1; fi
  # The manual shows its history.
  sed -n '/^not-linearizable/,/but the model/p' found >shown
  [[ -s shown && $(<"$root/docs/model-tests.md") == *"$(<shown)"* ]]
  token=$(sed -n 's/^LOCKSTEP_REPLAY=\([^ ]*\) .*/\1/p' found)
  if LOCKSTEP_REPLAY=$token examples/build/queue_test >replayed; then exit 1; fi
  diff <(sed 1d found) replayed
fi
