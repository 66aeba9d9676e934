#!/usr/bin/env bash
# cosign signs and verifies the packs that the tests publish, syft reads them, and one has pdftotext.
set -euo pipefail
cd "$(dirname "$0")/../.."

programs=.cache/programs/supply-chain
if [[ ! -x $programs/bin/cosign || ! -x $programs/bin/syft ]]; then
    micromamba create -y -q -p "$PWD/$programs" -c conda-forge cosign syft
fi
command -v pdftotext >/dev/null || apt-get install -y -q --no-install-recommends poppler-utils
