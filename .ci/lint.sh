#!/usr/bin/env bash
# Formatters and linters, for every language here. Needs build/release, with everything configured.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

sources() { find .ci docs model proptests spec src stress -type f -name "$1"; }
mapfile -t cpp < <(sources '*.[ch]pp')
mapfile -t java < <(sources '*.java')

echo "Linting" >&2
clang-format-19 --dry-run --Werror "${cpp[@]}"
shellcheck -x run .ci/run .ci/*.sh proptests/*/*.sh
rubocop --config .ci/rubocop.yml --cache false --format quiet spec/ports
checkstyle -c .ci/checkstyle.xml "${java[@]}"
javac -Xlint:all -Werror -d build/java "${java[@]}"
# Version 22 skips system headers, which makes it three times as fast as 19.
sources '*.cpp' | xargs -P "$(nproc)" -n 1 clang-tidy-22 -p build/release --quiet --extra-arg=-w
