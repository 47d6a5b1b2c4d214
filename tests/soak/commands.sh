# shellcheck shell=bash
# `./dev soak`. Sourced by ./dev.

command_soak() {
  local preset=test
  if [[ ${1:-} == --sanitize ]]; then
    case ${2:-} in
      address) preset=asan ;;
      thread) preset=tsan ;;
      *) die "no sanitizer '${2:-}'; choose address or thread" ;;
    esac
    prepare_for_sanitizers soak "$@"
    shift 2
  fi

  need node
  if [[ -z ${GYRE_BIN:-} ]] && ! asks_for_help "$@"; then
    need server tests
    step "Building the server" compile "$preset" gyre
  fi
  GYRE_BIN=${GYRE_BIN:-build/$preset/gyre} exec node tests/soak/main.js "$@"
}
