name: Nightly
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  full:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install -y ca-certificates bzip2
      - uses: mamba-org/setup-micromamba@v2
      - run: ./run test --full
  survivors:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: ./run bugs --mutants --survivors
  fresh-properties:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: ./run test --properties
  fresh-seeds:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      # The run's number is new each night and the same for every shard.
      - run: ./run check --seed "$GITHUB_RUN_ID" --shard ${{ matrix.shard }}/4 --time 20m
      - run: ./run stress --seed "${GITHUB_RUN_ID}${{ matrix.shard }}" --time 10m
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: failures-${{ matrix.shard }}
          path: build/failures
          if-no-files-found: ignore
