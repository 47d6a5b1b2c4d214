# shellcheck shell=bash
# Builds or installs, under build/, the programs that scenarios need. Sourced by bench/commands.sh.

# The latest release that the Go of GO_VERSION can build. Debian's is years older.
NATS_VERSION=v2.15.3

need_nats_server() {
  export NATS_BIN=${NATS_BIN:-$PWD/build/nats/$NATS_VERSION/nats-server}
  [[ $NATS_BIN == "$PWD/build/nats/$NATS_VERSION/"* && ! -x $NATS_BIN ]] || return 0
  need_go
  say "Installing nats-server $NATS_VERSION"
  GOBIN=${NATS_BIN%/*} go install -p "$JOBS" "github.com/nats-io/nats-server/v2@$NATS_VERSION" ||
    die "could not install nats-server; see above, or set NATS_BIN to a ready one"
}

# A module fits only the nginx that it was built for, so the system's nginx is not used.
need_nchan() {
  if [[ -n ${NGINX_BIN:-}${NCHAN_MODULE:-} ]]; then return; fi
  local root=$PWD/build/nchan
  export NGINX_BIN=$root/usr/sbin/nginx NCHAN_MODULE=$root/usr/lib/nginx/modules/ngx_nchan_module.so
  [[ -n $(debian_version) || -e $NCHAN_MODULE ]] ||
    die "set NGINX_BIN and NCHAN_MODULE to an nginx and its Nchan module, or leave it out with --only"
  # shellcheck disable=SC2046 # One word for each library.
  need $(packages_of nginx)
  [[ -e $NCHAN_MODULE ]] || extract_packages "$root" nginx libnginx-mod-nchan
  # Whatever it is told, Nchan makes a directory under /var when it starts, and fails if it cannot.
  # Our copy gets a relative path of the same length.
  LC_ALL=C sed -i 's|/var/lib/nginx/body|nchan-message-files|' "$NCHAN_MODULE"
}

# provide_programs NAME...: one that the caller has named in the environment is left alone.
provide_programs() {
  local program targets=()
  for program; do
    case $program in
      gyre) [[ -n ${GYRE_BIN:-} ]] || targets+=(gyre) ;;
      generator) [[ -n ${GYRE_BENCH_BIN:-} ]] || targets+=(gyre-bench) ;;
      floor) [[ -n ${GYRE_FLOOR_BIN:-} ]] || targets+=(gyre-floor) ;;
      centrifugo) need_centrifugo ;;
      nats) need_nats_server ;;
      nchan) need_nchan ;;
      redis | postgres) need "$program" ;;
      ss) need ss:iproute2 ;;
      perf) need perf:linux-perf ;;
    esac
  done
  if ((${#targets[@]} > 0)); then
    need server
    step "Building ${targets[*]}" compile release "${targets[@]}"
  fi
}
