#!/usr/bin/env bash
# The tables of bugs in docs/explore-results.md and src/engine/README.md. Run it from the top of a checkout, after ./run test.
set -euo pipefail
subjects=build/release/bin/explore-subjects
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
g++ -std=c++20 -g -w -fsanitize=thread proptests/explore/{bugs,main}.cpp -o "$scratch/sanitized"

echo '| Bug | Kind | Schedules | Runs under ThreadSanitizer |'
echo '|---|---|--:|--:|'
sed -n 's/^BUG(\(.*\), "\(.*\)") {/\1 \2/p' proptests/explore/bugs.cpp | while read -r name kind; do
  median=$(for seed in 1 2 3 4 5; do
    LOCKSTEP_SEED=$seed LOCKSTEP_SCHEDULES=100000 LOCKSTEP_MAX_STEPS=20000 "$subjects" "$name" |
      sed -n 's/^Ran \([0-9]*\) .*/\1/p' || true
  done | sort -n | sed -n 3p)
  runs=1
  while ((runs <= 1000)) && timeout 2 "$scratch/sanitized" "$name" &>/dev/null; do ((++runs)); done
  if ((runs > 1000)); then runs='not in 1,000'; fi
  echo "| \`$name\` | $kind | $median | $runs |"
done 2>/dev/null

echo
echo '| Program | Threads | random | pct | pos | place | pairs | blend |'
echo '|---|--:|--:|--:|--:|--:|--:|--:|'
for name in bad_pair two_stages; do
  for threads in 3 10 100; do
    row="| \`$name\` | $threads |"
    for strategy in random pct pos place pairs blend; do
      median=$(for seed in {1..9}; do
        LOCKSTEP_SEED=$seed LOCKSTEP_STRATEGY=$strategy LOCKSTEP_SCHEDULES=1000 LOCKSTEP_STATUS_ONLY=1 \
          build/release/bin/explored-sized "$name" "$threads" | sed -n 's/^Ran \([0-9]*\) .*/\1/p' || true
      done | sort -n | sed -n 5p)
      row+=" ${median/#1000/over 1,000} |"
    done
    echo "$row"
  done
done

echo
echo 'Seconds of processor time for five runs that mostly compute:'
g++ -std=c++20 -O2 -g -fsanitize=thread proptests/explore/long_run.cpp -o "$scratch/sanitized"
build/release/bin/lockstep-c++ -std=c++20 -O2 proptests/explore/long_run.cpp -o "$scratch/explored"
TIMEFORMAT='%U + %S'
for _ in 1 2 3; do
  echo -n 'ThreadSanitizer '
  time for _ in 1 2 3 4 5; do "$scratch/sanitized" 200; done
  echo -n 'explore '
  # The usual schedule runs before those that are counted.
  time LOCKSTEP_SCHEDULES=4 "$scratch/explored" 200 >/dev/null
done 2>&1
