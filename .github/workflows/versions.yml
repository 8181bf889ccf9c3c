name: Versions

# CI tests the pinned versions. This finds a lower bound that is too low, or a release that breaks us.
on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: test-lowest, python: "3.11" }
          - { target: test-newest, python: "3.13" }
          - { target: test-matrix test-providers, python: "3.11" }
    # Debian, for its Chromium and PostgreSQL.
    container:
      image: python:${{ matrix.python }}-trixie
      options: --init
    steps:
      - uses: actions/checkout@v5
      - run: git config --global --add safe.directory '*'
      - run: bash .ci/run ${{ matrix.target }}
