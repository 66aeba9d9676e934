#!/usr/bin/env bash
# Fetch the published tool code that tests/lint/test_corpus.py lints.
set -euo pipefail
cd "$(dirname "$0")/../.."
"$(command -v .venv/bin/python || command -v python3)" benchmarks/lint_corpus.py >/dev/null
