#!/usr/bin/env bash
# Install the frameworks that the linter's conformance tests compare with. They conflict with toolpen's own
# dependencies and with each other, so they get environments of their own. Exact versions, because a resolver
# that is free to choose backtracks to very old ones.
set -euo pipefail
cd "$(dirname "$0")/../.."
uv=$(command -v .venv/bin/uv || command -v uv)
python=$(command -v .venv/bin/python || command -v python3)

environment() {
    local folder=.cache/frameworks/$1
    shift
    [ "$(cat "$folder/installed" 2>/dev/null)" = "$*" ] && "$folder/bin/python" -c pass && return
    rm -rf "$folder"
    "$uv" venv --quiet --python "$python" "$folder"
    "$uv" pip install --quiet --python "$folder" "$@"
    echo "$*" >"$folder/installed"
}

environment crewai crewai==1.15.30
environment others fastmcp==4.2.10 openai-agents==0.28.0 pydantic-ai-slim==2.82.0 strands-agents==1.70.0
