name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    container: python:3.14-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run

  versions:
    name: ${{ matrix.resolution }} libraries
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        resolution: [lowest-direct, highest]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: pip install uv
      # The test tools have no lower bounds, so only what users install is resolved this way.
      - run: >
          uv pip compile pyproject.toml --extra dask --extra nipype
          --resolution ${{ matrix.resolution }} -o "$RUNNER_TEMP/versions.txt"
      - run: uv pip install --system -c "$RUNNER_TEMP/versions.txt" -e ".[test]"
      # Libraries of different ages warn about each other, which says nothing about this code.
      - run: pytest -W default

  image:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: docker build --build-arg REVISION="$GITHUB_SHA" --tag glen_bids .
      - run: docker run --rm --network none --user 12345 glen_bids glen demo /tmp/demo
