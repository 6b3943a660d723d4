#!/usr/bin/env bash
# conda.sh newest | conan: what needs programs from conda-forge. Skipped without micromamba.
set -euxo pipefail
command -v micromamba || exit 77
root=$PWD
tools=$root/build/conda-$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if [[ $1 == conan ]]; then
  [[ -d $tools ]] || micromamba create -q -y -p "$tools" -c conda-forge conan
  export CONAN_HOME=$scratch/home
  conan() { "$tools/bin/conan" "$@"; }
  conan profile detect
  settings=(-s compiler.cppstd=20 --no-remote)
  conan create . "${settings[@]}"
  conan install --requires 'lockstep/[*]' -g CMakeDeps -of "$scratch/deps" "${settings[@]}"
  cmake -S proptests/repository/packaging -B "$scratch/build" -G Ninja -DHOW=find_package -DCMAKE_CXX_STANDARD=20 \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH="$scratch/deps"
  cmake --build "$scratch/build"
  "$scratch/build/consumer"
  exit
fi

# conda-forge has no Zydis, so this leaves explore out.
[[ -d $tools ]] || micromamba create -q -y -p "$tools" -c conda-forge \
  gxx_linux-64 libboost-devel fmt cli11 nlohmann_json gtest gmock rapidcheck z3-solver xxhash
# Asio is Debian's, and has only headers.
ln -sfn -t "$tools/include" /usr/include/{asio,asio.hpp}
cmake -S . -B "$tools/build" -G Ninja --log-level=WARNING -DCMAKE_PREFIX_PATH="$tools" \
  -DCMAKE_CXX_FLAGS="-isystem $tools/include" -DCMAKE_EXE_LINKER_FLAGS="-Wl,-rpath-link,$tools/lib" \
  -DCMAKE_CXX_COMPILER="$tools/bin/x86_64-conda-linux-gnu-g++" -DLOCKSTEP_BUILD_TESTS=ON -DLOCKSTEP_BUILD_PROOF=ON
cmake --build "$tools/build" -j "$(nproc)"
for tests in library-tests property-tests; do "$tools/build/bin/$tests" --gtest_brief=1; done
