#!/usr/bin/env bash
# Formatters and linters, for every language here. Needs build/release, with everything configured.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

sources() { find .ci docs model proptests spec src stress -type f -name "$1"; }
mapfile -t cpp < <(sources '*.[ch]pp')
mapfile -t java < <(sources '*.java')

echo "Linting" >&2
clang-format-19 --dry-run --Werror "${cpp[@]}"
shellcheck -x run .ci/run .ci/*.sh proptests/explore/*.sh proptests/repository/packaging/*.sh src/explore/wrapper.sh.in
rubocop --config .ci/rubocop.yml --cache false --format quiet spec/ports docs/examples
rustfmt --check spec/ports/rust/adapter.rs
clippy=(clippy-driver --edition 2024 -D warnings --emit metadata --out-dir build/rust)
"${clippy[@]}" --cfg lockstep spec/ports/rust/adapter.rs
"${clippy[@]}" --crate-type lib --crate-name pool spec/ports/rust/pool/mod.rs
flake8 --max-line-length 100 conanfile.py
mypy --strict --ignore-missing-imports --allow-subclassing-any --cache-dir build/mypy conanfile.py >&2
checkstyle -c .ci/checkstyle.xml "${java[@]}"
javac -Xlint:all,-path -Werror -proc:none -cp /usr/share/java/tomcat10-util.jar:/usr/share/java/jboss-threads.jar \
  -d build/java "${java[@]}"
# Sources that are compiled as one file are linted as one, so that their headers are read once.
mapfile -t joined < <(sed -n 's|^ *"file": "\(.*/Unity/.*\)",\?$|\1|p' build/release/compile_commands.json)
mapfile -t alone < <(sources '*.cpp' | grep -vFxf <(sed -n "s|^#include \"$PWD/\(.*\)\"|\1|p" "${joined[@]}"))
# Version 22 skips system headers, which makes it three times as fast as 19.
printf '%s\n' "${joined[@]}" "${alone[@]}" |
  xargs -P "$(nproc)" -n 1 clang-tidy-22 -p build/release --quiet --extra-arg=-w --extra-arg="-I$PWD/src"
