name: Explore
on:
  push:
  pull_request:
  schedule:
    - cron: "17 3 * * *"
permissions:
  contents: read
jobs:
  explore:
    runs-on: ubuntu-latest
    container: debian:12
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    env:
      # A push gets the same verdict each time. Each night has a new seed, and more schedules.
      LOCKSTEP_SEED: ${{ github.event_name == 'schedule' && github.run_id || 1 }}
      LOCKSTEP_SCHEDULES: ${{ github.event_name == 'schedule' && 50000 || 2000 }}
      LOCKSTEP_SHARD: ${{ matrix.shard }}/2
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.LOCKSTEP_REPOSITORY }}
          path: lockstep
      - run: lockstep/run explore --help
      - run: echo "$PWD/lockstep/build/release/bin" >>"$GITHUB_PATH"
      - run: CC=lockstep-cc CXX=lockstep-c++ cmake -B explored -G Ninja && cmake --build explored
      - run: >
          LOCKSTEP_BASELINE=$PWD/baseline.txt LOCKSTEP_FAILURES=$PWD/failures
          ctest --test-dir explored --output-on-failure
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: failures-${{ matrix.shard }}
          path: failures
