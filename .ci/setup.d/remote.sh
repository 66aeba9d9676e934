#!/usr/bin/env bash
# Podman and an ssh server for the tests of remote engines. The tests start their own copies of both.
set -euo pipefail

missing=()
for pair in podman:podman sshd:openssh-server ip:iproute2 openssl:openssl; do
    command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
done
((${#missing[@]} == 0)) || DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends "${missing[@]}"
