#!/usr/bin/env bash
# A comment and two more loads in `execute` must leave every stored run as it was.
set -euxo pipefail
root=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r "$root"/{CMakeLists.txt,CMakePresets.json,LICENSE,README.md,cmake,docs,model,proptests,spec,src,stress} "$scratch"
cd "$scratch"

executor=src/lockstep/detail/pool/executor.hpp
sed -i 's|^  Admission execute(Task& task) {|  // Admission execute( is where a task comes in.\n&\n    (void)control_.load();\n    (void)limits_.keep_alive();|' "$executor"
if cmp -s "$executor" "$root/$executor"; then exit 1; fi
cmake --preset release --log-level=WARNING -DLOCKSTEP_BUILD_TESTS=ON
cmake --build build/release --target catalogue-tests -j "$(nproc)"
build/release/bin/catalogue-tests --gtest_filter='*Pinned*'
