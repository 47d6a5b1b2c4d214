# shellcheck shell=bash
# `./dev coverage`. Sourced by ./dev.

print_coverage() {
  gcovr --root . -j "$JOBS" --filter '(config|medium|proto|queue|server|util|writer)/' \
    --csv build/coverage/files.csv --txt build/coverage/files.txt build/coverage
  awk -F, 'NR > 1 && $2 > 0 {
             folder = $1; sub("/[^/]*$", "", folder)
             lines[folder] += $2; run[folder] += $3; lines["all"] += $2; run["all"] += $3
           }
           END {
             for (f in lines)
               printf "%-22s %5.1f%% of %5d lines\n", f, 100 * run[f] / lines[f], lines[f]
           }' build/coverage/files.csv | LC_ALL=C sort
}

command_coverage() {
  need "${TEST_NEEDS[@]}" gcovr:gcovr
  step "Building with counters" compile coverage
  find build/coverage -name '*.gcda' -delete

  local failed=''
  say "Testing"
  run_tests coverage || failed=yes
  step "Counting" print_coverage
  say "The lines that did not run are in build/coverage/files.txt"
  [[ -z $failed ]] || die "some tests failed; see above"
}
