# shellcheck shell=bash
# `./dev bench`. Sourced by ./dev.
source bench/peers/install.sh

asks_for_help() { [[ " $* " =~ \ (-h|--help)\  ]]; }

bench_queues() {
  need server benchmarks
  step "Building the queues' benchmarks" compile bench queues_bench >&2
  exec build/bench/bench/queues/queues_bench "$@"
}

bench_server() {
  need node
  if ! asks_for_help "$@"; then
    [[ -n ${GYRE_BIN:-} ]] || build_server >&2
    # Some scenarios need other programs; with none named, all run.
    local named=$*
    [[ $named =~ transports|history|recovery|subscriptions|mediums|storm|redis|durable|sizes|stalls|crowds ]] ||
      named=all
    if [[ $named =~ all|transports|recovery|redis ]]; then need_centrifugo; fi
    if [[ $named =~ all|redis ]]; then need redis; fi
    if [[ $named =~ all|capped ]]; then need ss:iproute2; fi
    if [[ $named =~ all|storm|crowds ]]; then provide_programs generator >&2; fi
  fi
  exec node bench/server/main.js "$@"
}

bench_peers() {
  need node >&2
  if ! asks_for_help "$@"; then
    # This also refuses a wrong argument before anything is built.
    local programs
    programs=$(node bench/peers/main.js --list-programs "$@")
    # shellcheck disable=SC2086 # One word for each program.
    provide_programs $programs >&2
  fi
  exec node bench/peers/main.js "$@"
}

# A benchmark is a function named bench_NAME. Any other argument belongs to the race with the peers.
command_bench() {
  if declare -F "bench_${1:-}" >/dev/null; then "bench_$1" "${@:2}"; else bench_peers "$@"; fi
}
