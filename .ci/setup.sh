# shellcheck shell=bash
# shellcheck disable=SC2034 # The lists are for the scripts that source this one.
# Packages and builds, for ./run. Everything here writes to standard error.

basics=(g++ cmake ninja-build librapidcheck-dev libboost-context-dev libcli11-dev
  nlohmann-json3-dev libfmt-dev libdw-dev libzydis-dev)
clang=(clang-19 libclang-rt-19-dev llvm-19)
provers=(libz3-dev libxxhash-dev)
ruby=(ruby ruby-concurrent)
tomcat=(libtomcat10-java)
jboss=(libjboss-threads-java)
peers=(libbenchmark-dev libtbb-dev)
others_code=(libasio-dev libconcurrentqueue-dev)
explorers=(gcc)
# What explore is tested on is needed to configure any test.
testers=(libgtest-dev libgmock-dev pkg-config git libabsl-dev libglib2.0-dev libboost-test-dev
  libtbb-dev)
explored=(catch2 doctest-dev gdb make autoconf meson)
toolchains=(libc++-19-dev libc++abi-19-dev)
if [[ $(uname -m) == x86_64 ]]; then toolchains+=(g++-12-multilib); fi
platforms=(googletest g++-aarch64-linux-gnu qemu-user g++-mingw-w64-x86-64-posix wine wine64)
projects=(jq xz-utils)
linters=(clang-format-19 clang-tidy-22 shellcheck rubocop checkstyle flake8 mypy)

# Extra CMake options for the next `build`.
options=()
wanted=()

# Installs those of the Debian packages that are missing. Elsewhere, a failed build names them.
need() {
  wanted+=("$@")
  command -v apt-get >/dev/null || return 0
  local package answer missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  if ((EUID != 0)) && [[ -t 0 && -t 2 ]]; then
    read -rp "Install ${missing[*]} with sudo apt-get? [y/N] " answer
    if [[ $answer != [yY]* ]]; then
      echo "./run: install those packages, and run this again" >&2
      exit 2
    fi
  fi
  echo "Installing ${missing[*]}" >&2
  if ! "${as_root[@]}" apt-get -qq update >&2 ||
    ! "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
      apt-get -qq install --no-install-recommends "${missing[@]}" >&2 </dev/null; then
    echo "./run: could not install ${missing[*]}" >&2
    exit 2
  fi
}

# Any JDK on the path will do.
need_java() { command -v javac >/dev/null || need default-jdk-headless; }

# Any recent Rust will do, with its formatter and linter.
need_rust() {
  { command -v rustc && clippy-driver -V && rustfmt -V; } &>/dev/null ||
    need rustc-web rust-web-clippy rustfmt-web
}

# build PRESET [TARGET...]. Says nothing when there is nothing to do.
build() {
  local preset=$1 folder=${root:?}/build/$1
  shift
  mkdir -p "$folder"
  if ! (
    flock 9
    configure "$preset" "$folder" || exit
    ninja -C "$folder" -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" "$@" | show_progress
  ) 9>"$folder/.lock" >&2 </dev/null; then
    echo "./run: the build failed. It needs, by their Debian names: ${wanted[*]}" >&2
    exit 2
  fi
}

# Ninja's steps share one line on a terminal, and are left out elsewhere. Its other output is kept.
show_progress() {
  local line erase=
  while IFS= read -r line; do
    if [[ $line == *'Re-checking globbed'* || $line == 'ninja: Entering'* || $line == 'ninja: no work'* ]]; then
      continue
    elif [[ $line =~ ^\[([0-9]+)/([0-9]+)\] ]]; then
      if [[ -t 1 ]]; then
        printf '\r\033[KBuilding: %s of %s' "${BASH_REMATCH[1]}" "${BASH_REMATCH[2]}"
        erase=$'\r\033[K'
      fi
    else
      printf '%s%s\n' "$erase" "$line"
      erase=
    fi
  done
  printf '%s' "$erase"
}

configure() {
  local option stale=false
  [[ -f $2/build.ninja ]] || stale=true
  for option in "${options[@]}"; do
    option=${option#-D}
    grep -qsx "${option%=*}:[A-Z]*=${option#*=}" "$2/CMakeCache.txt" || stale=true
  done
  ! $stale || cmake -S "$root" --preset "$1" --log-level=WARNING "${options[@]}" >/dev/null
}
