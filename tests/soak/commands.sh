# shellcheck shell=bash
# `./dev soak`. Sourced by ./dev.

command_soak() {
  local preset=test
  if [[ ${1:-} == --sanitize ]]; then
    preset=${2:-}
    check_sanitizer "$preset"
    shift 2
  fi

  need node
  if [[ -z ${GYRE_BIN:-} ]] && ! asks_for_help "$@"; then
    need server tests
    [[ $preset == test ]] || need sanitizers
    step "Building the server" compile "$preset" gyre
  fi
  GYRE_BIN=${GYRE_BIN:-build/$preset/gyre} exec node tests/soak/main.js "$@"
}
