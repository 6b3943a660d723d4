name: CI
on:
  push:
  pull_request:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: ./run test
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: failures
          path: build/failures
          if-no-files-found: ignore
