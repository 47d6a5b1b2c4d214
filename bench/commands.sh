# shellcheck shell=bash
# `./dev bench`. Sourced by ./dev.
source bench/harness/install.sh

command_bench() {
  if [[ ${1:-} == queues ]]; then
    need server benchmarks
    step "Building the queues' benchmarks" compile bench queues_bench >&2
    exec build/bench/bench/queues/queues_bench "${@:2}"
  fi
  need node >&2
  if ! asks_for_help "$@"; then
    # This also refuses a wrong argument before anything is built.
    local programs
    programs=$(node bench/harness/main.js --list-programs "$@")
    # shellcheck disable=SC2086 # One word for each program.
    provide_programs $programs >&2
  fi
  exec node bench/harness/main.js "$@"
}
