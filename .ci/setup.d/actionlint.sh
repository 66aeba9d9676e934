#!/usr/bin/env bash
# actionlint checks the GitHub Action, and the workflow of a new pack.
set -euo pipefail
[ -x .cache/programs/actionlint/bin/actionlint ] || micromamba create -q -y -p "$PWD/.cache/programs/actionlint" -c conda-forge actionlint
