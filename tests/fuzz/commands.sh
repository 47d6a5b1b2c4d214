# shellcheck shell=bash
# `./dev fuzz`. Sourced by ./dev.

fuzz_targets() { basename -s .txt tests/fuzz/seeds/*.txt; }

# write_seeds TARGET DIRECTORY: a file for each line of the target's seeds.
write_seeds() {
  local line number=0
  while IFS= read -r line; do
    number=$((number + 1))
    [[ -z $line || $line == '#'* ]] || printf '%b' "$line" >"$2/seed-$number"
  done <"tests/fuzz/seeds/$1.txt"
}

# run_fuzzer TARGET SECONDS
run_fuzzer() {
  local corpus=build/fuzz/corpus/$1 words=build/fuzz/$1.dict log=build/fuzz/$1.log
  mkdir -p "$corpus" build/fuzz/finds
  write_seeds "$1" "$corpus"
  find tests/fuzz/words \( -name common.dict -o -name "$1.dict" \) -exec cat {} + >"$words"
  if GYRE_FUZZ_TARGET=$1 build/fuzz/gyre-fuzz "$corpus" -dict="$words" -max_total_time="$2" \
    -max_len=4096 -timeout=20 -artifact_prefix="build/fuzz/finds/$1-" 2>"$log"; then
    grep DONE "$log"
  else
    tail -n 60 "$log" && return 1
  fi
}

command_fuzz() {
  local seconds=300 target targets=() failed=()
  while (($# > 0)); do
    if [[ $1 == --seconds ]]; then
      seconds=${2:-}
      [[ $seconds =~ ^[1-9][0-9]*$ ]] || die "--seconds is '$seconds'; it must be a number above 0"
      shift
    elif [[ $1 =~ ^[a-z]+$ && -e tests/fuzz/seeds/$1.txt ]]; then
      targets+=("$1")
    else
      die "no target '$1'; choose from: $(fuzz_targets | xargs)"
    fi
    shift
  done
  if ((${#targets[@]} == 0)); then mapfile -t targets < <(fuzz_targets); fi

  need server sanitizers
  step "Building the fuzzer" compile fuzz
  for target in "${targets[@]}"; do
    say "Fuzzing $target for $seconds s"
    run_fuzzer "$target" "$seconds" || failed+=("$target")
  done
  ((${#failed[@]} == 0)) || die "finds in ${failed[*]}: see build/fuzz/finds and build/fuzz/*.log"
}
