name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  lint:
    name: lint, and build the manual
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install -e '.[dev]'
      - run: ruff check .
      - run: ruff format --check .
      - run: mypy
      - run: sphinx-build -W docs docs/_build/html

  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12", "3.13"]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      # The explorer's tests drive Chromium and firefox-esr, as in .ci/run. Ubuntu has no firefox-esr, so they take
      # the runner's own Firefox, which needs Mesa for WebGL without a display.
      - run: sudo apt-get update -qq && sudo apt-get install -y -qq libegl1 libgl1-mesa-dri
      - run: pip install -e '.[dev]'
      - run: pytest -q -n auto

  oldest:
    name: test the oldest supported versions
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install uv
      - name: Pin the dependencies to the lower bounds in pyproject.toml
        run: uv pip compile pyproject.toml --extra parquet --resolution lowest-direct -o "$RUNNER_TEMP/oldest.txt"
      - run: uv pip install --system -e '.[test]' -c "$RUNNER_TEMP/oldest.txt"
      - run: pytest -q -n auto
