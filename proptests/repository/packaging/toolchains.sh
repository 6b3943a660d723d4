#!/usr/bin/env bash
# The library under another standard library and word size, as one header, and under settings
# that it refuses.
set -euxo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

compilers=("clang++-19 -stdlib=libc++ -fexperimental-library")
if [[ $(uname -m) == x86_64 ]]; then compilers+=("g++ -m32 -idirafter /usr/include/x86_64-linux-gnu"); fi
for compiler in "${compilers[@]}"; do
  $compiler -std=c++20 -Wall -Wextra -Wconversion -Werror -Isrc proptests/repository/packaging/every_call.cpp -o "$scratch/program"
  "$scratch/program"
done

# The single header needs no other file of ours.
cmake -DOUTPUT="$scratch/single/lockstep/lockstep.hpp" -P cmake/SingleHeader.cmake
g++ -std=c++20 -Wall -Wextra -Werror -I"$scratch/single" docs/examples/service.cpp -o "$scratch/program"
"$scratch/program" --stop-soon

# With separate compilation, a file that uses the pool has none of its algorithm, and needs the one that does.
echo '#include <lockstep/implementation.hpp>' >"$scratch/implementation.cpp"
for source in "$scratch/implementation.cpp" docs/examples/service.cpp docs/examples/first.cpp; do
  g++ -std=c++20 -Wall -Wextra -Wpedantic -Werror -DLOCKSTEP_SEPARATE_COMPILATION -Isrc -c "$source" \
    -o "$scratch/$(basename "$source" .cpp).o"
done
if nm "$scratch/first.o" | grep -E 'add_worker|run_worker'; then exit 1; fi
for example in first service; do
  g++ "$scratch"/{"$example",implementation}.o -o "$scratch/program"
  "$scratch/program" --stop-soon
done

# Only Clang's plugins are really unloaded. The second run has the plugin's variables in every stack.
clang++-19 -std=c++20 -Wall -Wextra -Werror -Isrc -DPLUGIN -shared -fPIC proptests/repository/packaging/plugin.cpp -o "$scratch/plugin.so"
clang++-19 -Wall -Wextra -Werror proptests/repository/packaging/plugin.cpp -o "$scratch/program"
"$scratch/program" "$scratch/plugin.so"
LD_PRELOAD=$scratch/plugin.so "$scratch/program" "$scratch/plugin.so"

for header in src/lockstep/*.hpp; do echo "#include \"${header#src/}\""; done >"$scratch/all.cpp"
for compiler in "g++ -std=c++17" "g++ -std=c++20 -fno-exceptions" "clang++-19 -std=c++17" \
  "clang++-19 -std=c++20 -stdlib=libc++"; do
  if $compiler -fsyntax-only -Isrc "$scratch/all.cpp" 2>"$scratch/errors"; then exit 1; fi
  [[ $(grep -c 'error:' "$scratch/errors") == 1 ]]
  grep 'Lockstep needs' "$scratch/errors"
done
