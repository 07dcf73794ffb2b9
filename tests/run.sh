#!/usr/bin/env bash
# Installs what the tests need, and runs them. The tests start and stop their own servers.
#   tests/run.sh [FILTER]         needs Redis, Memcached and Python
#   tests/run.sh --all [FILTER]   also the tests that need nginx, HAProxy, Traefik, Chromium, Node.js and Go
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=tests/install.sh
source tests/install.sh

have redis-server valkey-server || install apt=redis-server brew=redis conda=redis-server
have memcached || install apt=memcached brew=memcached conda=memcached
have python3 || install apt=python3 brew=python conda=python
if [[ "${1:-}" == --all ]]; then
  shift
  have nginx || install apt=nginx brew=nginx conda=nginx
  have chromium google-chrome chromium-browser || install apt=chromium brew=chromium
  have haproxy || install apt=haproxy brew=haproxy
  have traefik || install conda=traefik brew=traefik
  install_python_packages redis --requirement examples/adapters/requirements.txt
  have node || install apt=nodejs brew=node conda=nodejs
  have npm || install apt=npm brew=node conda=nodejs
  npm ci --prefix tests/files/express --no-audit --no-fund --silent
  npm install --prefix examples/adapters --no-package-lock --legacy-peer-deps --no-audit --no-fund --silent
  have go || install apt=golang-go brew=go conda=go
  set -- --include-ignored "$@"
fi
cargo test --locked --no-fail-fast -- "$@"
