# shellcheck shell=bash
# The part `./dev interop autobahn`. Sourced by ./dev.

# Returns once WSTEST_BIN, exported, names the suite's program. A value given by the caller is kept.
need_autobahn() {
  local python=$PWD/build/autobahn/python requirements=tests/interop/autobahn/requirements.txt
  if [[ -z ${WSTEST_BIN:-} ]] && ! cmp -s $requirements "$python/installed-from"; then
    has_program micromamba || die "the Autobahn suite needs Python 2.7 from conda-forge.
Install micromamba, or set WSTEST_BIN to the wstest of a ready autobahntestsuite."
    say "Installing Python 2.7 and the Autobahn suite"
    rm -rf "$python"
    micromamba create --yes --quiet --prefix "$python" --override-channels --channel conda-forge \
      python=2.7 pip || die "could not install Python 2.7; see above"
    "$python/bin/python" -m pip install --quiet --requirement $requirements ||
      die "could not install the Autobahn suite; see above"
    cp $requirements "$python/installed-from"
  fi
  export WSTEST_BIN=${WSTEST_BIN:-$python/bin/wstest}
}

interop_autobahn() {
  need server tests node
  need_autobahn
  [[ -n ${ECHO_BIN:-} ]] || step "Building the echo program" compile test autobahn_echo
  step "The Autobahn suite" node tests/interop/autobahn/run.js
}
