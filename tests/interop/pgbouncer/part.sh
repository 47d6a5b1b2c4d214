# shellcheck shell=bash
# The part `./dev interop pgbouncer`. Sourced by ./dev.

interop_pgbouncer() {
  need node redis postgres pgbouncer
  [[ -n ${GYRE_BIN:-} ]] || build_server
  step "The outbox through $(pgbouncer --version | sed -n 1p)" \
    node --test --test-reporter=spec tests/interop/pgbouncer/outbox.test.js
}
