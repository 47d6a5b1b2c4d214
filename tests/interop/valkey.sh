# shellcheck shell=bash
# The part `./dev interop valkey`. Sourced by ./dev.

VALKEY_VERSION=9.1.0

# Returns once VALKEY_BIN names Valkey's server. A value given by the caller is kept.
need_valkey() {
  local prefix=$PWD/build/valkey/$VALKEY_VERSION
  if [[ -z ${VALKEY_BIN:-} && ! -e $prefix/installed ]]; then
    has_program micromamba || die "Valkey comes from conda-forge.
Install micromamba, or set VALKEY_BIN to a ready valkey-server."
    say "Installing Valkey $VALKEY_VERSION"
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
      "valkey-server=$VALKEY_VERSION" || die "could not install Valkey; see above"
    touch "$prefix/installed"
  fi
  VALKEY_BIN=${VALKEY_BIN:-$prefix/bin/valkey-server}
  [[ -x $VALKEY_BIN ]] || die "VALKEY_BIN is '$VALKEY_BIN', which is not a program"
  # The tests start it in directories of their own.
  VALKEY_BIN=$(realpath --no-symlinks "$VALKEY_BIN")
}

interop_valkey() {
  need server tests node nats
  need_valkey
  local -x GYRE_REDIS_SERVER=$VALKEY_BIN
  step "Building the server and the engines' tests" compile test gyre engine_contract_test
  say "$("$VALKEY_BIN" --version)"
  step "Testing on Valkey" run_tests test --tests-regex '^(engine_contract$|e2e/(redis|cluster))'
}
