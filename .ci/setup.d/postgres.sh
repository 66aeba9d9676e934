#!/usr/bin/env bash
# A PostgreSQL server, for the test of a C client's connection through the broker. The test starts its own copy.
set -euo pipefail

compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null ||
    DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends postgresql
