#!/usr/bin/env bash
# The library under another standard library and word size, as one header, and under settings
# that it refuses.
set -euxo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

compilers=("clang++-19 -stdlib=libc++ -fexperimental-library")
if [[ $(uname -m) == x86_64 ]]; then compilers+=("g++ -m32 -idirafter /usr/include/x86_64-linux-gnu"); fi
for compiler in "${compilers[@]}"; do
  $compiler -std=c++20 -Wall -Wextra -Wconversion -Werror -Isrc proptests/packaging/every_call.cpp -o "$scratch/program"
  "$scratch/program"
done

# The single header needs no other file of ours.
cmake -DOUTPUT="$scratch/single/lockstep/lockstep.hpp" -P cmake/SingleHeader.cmake
g++ -std=c++20 -Wall -Wextra -Werror -I"$scratch/single" docs/examples/service.cpp -o "$scratch/program"
"$scratch/program" --stop-soon

for header in src/lockstep/*.hpp; do echo "#include \"${header#src/}\""; done >"$scratch/all.cpp"
for compiler in "g++ -std=c++17" "g++ -std=c++20 -fno-exceptions" "clang++-19 -std=c++17" \
  "clang++-19 -std=c++20 -stdlib=libc++"; do
  if $compiler -fsyntax-only -Isrc "$scratch/all.cpp" 2>"$scratch/errors"; then exit 1; fi
  [[ $(grep -c 'error:' "$scratch/errors") == 1 ]]
  grep 'Lockstep needs' "$scratch/errors"
done
