# shellcheck shell=bash
# Installs Centrifugo, and a Go that can build it, under build/. Sourced by ./dev.

CENTRIFUGO_VERSION=v6.9.1
GO_VERSION=1.26.8

# Prints the version of the go on the path, without letting it switch to another.
go_version() { GOTOOLCHAIN=local go env GOVERSION | sed 's/^go//; s/ .*//'; }

# Go's releases are published as modules too. So even Debian 12's Go 1.19, which cannot switch
# toolchains by itself, can fetch one through GOPROXY and check it against the checksum database.
# fetch_go DIRECTORY
fetch_go() {
  local module answer source
  module=golang.org/toolchain@v0.0.1-go$GO_VERSION.$(go env GOHOSTOS)-$(go env GOHOSTARCH)
  say "Go $(go_version) is too old; fetching $module"
  answer=$(cd / && go mod download -json "$module") ||
    die "could not fetch Go $GO_VERSION through GOPROXY=$(go env GOPROXY): $answer
Put Go ${GO_VERSION%.*} or later on the path, or set CENTRIFUGO_BIN to a ready Centrifugo."
  source=$(sed -n 's/^\t"Dir": "\(.*\)",$/\1/p' <<<"$answer")

  # A module's files are read-only, and none is executable.
  rm -rf "$1.partial"
  mkdir -p "${1%/*}"
  cp -R --no-preserve=mode "$source" "$1.partial"
  chmod -R +x "$1.partial/bin" "$1.partial/pkg/tool"
  mv "$1.partial" "$1"
}

# Returns once the go on the path is recent enough.
need_go() {
  local own=$PWD/build/go-$GO_VERSION
  if [[ ! -d $own ]]; then
    need go:golang-go ca-certificates
    if printf '%s\n' "${GO_VERSION%.*}" "$(go_version)" | sort -VC; then return; fi
    fetch_go "$own"
  fi
  unset GOROOT
  PATH=$own/bin:$PATH
}

# Returns once CENTRIFUGO_BIN, exported, names the program. A value given by the caller is kept.
need_centrifugo() {
  if [[ -z ${CENTRIFUGO_BIN:-} ]]; then
    CENTRIFUGO_BIN=$PWD/build/centrifugo/$CENTRIFUGO_VERSION/centrifugo
    if [[ ! -x $CENTRIFUGO_BIN ]]; then
      need_go
      say "Installing Centrifugo $CENTRIFUGO_VERSION"
      GOBIN=${CENTRIFUGO_BIN%/*} \
        go install -p "$JOBS" "github.com/centrifugal/centrifugo/v6@$CENTRIFUGO_VERSION" ||
        die "could not install Centrifugo; see above, or set CENTRIFUGO_BIN to a ready one"
    fi
  fi
  [[ -x $CENTRIFUGO_BIN ]] || die "CENTRIFUGO_BIN is '$CENTRIFUGO_BIN', which is not a program"
  export CENTRIFUGO_BIN
}
