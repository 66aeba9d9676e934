name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    name: ${{ matrix.system }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    permissions:
      contents: read # To check out the repository.
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.15"]
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a26af69be951a213d495a4c3e4e4022e16d87065 # v5.6.0
        with:
          python-version: ${{ matrix.python }}
      - name: Install the sandbox and a registry
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq apache2-utils bubblewrap docker-registry poppler-utils skopeo
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install toolpen and what its tests need
        run: |
          python -m pip install uv
          uv pip install --system --editable . --group dev
      # The hosted macOS and Windows runners can run no Linux container, so there the tests that
      # need a cell are left out.
      - name: Test
        env:
          SELECTION: ${{ runner.os != 'Linux' && 'not slow and not docker' || '' }}
        run: python -m pytest --numprocesses auto --dist loadfile -m "$SELECTION"
