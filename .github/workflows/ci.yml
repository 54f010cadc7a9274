name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          # The compatibility tests run the released version from the history.
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: |
            3.14
            3.15
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - run: .ci/run
