#!/usr/bin/env bash
# Prints the URL of the Debian mirror that this machine's apt uses.
set -euo pipefail

apt-get update --print-uris | sed -nE "s#^'(.*)/dists/(bookworm|trixie|stable)/InRelease'.*#\1#p" | grep -m 1 '/debian$'
