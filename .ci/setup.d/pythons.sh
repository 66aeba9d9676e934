#!/usr/bin/env bash
# The newest Python that toolpen supports. The rest of CI runs on the oldest.
set -euo pipefail
cd "$(dirname "$0")/../.."

# Not under .cache/programs, whose folders are put on the PATH.
[[ -x .cache/pythons/3.15/bin/python ]] ||
    micromamba create -y -q -p "$PWD/.cache/pythons/3.15" -c conda-forge python=3.15
