# shellcheck shell=bash
# Sourced by ./dev: making the .deb and the tarball.
source packaging/libraries.sh
source packaging/sysroot.sh

PACKAGES=build/packages

gyre_version() { sed -n 's/^project(gyre VERSION \([^ ]*\) .*/\1/p' CMakeLists.txt; }

# The .deb uses the system's libraries, so it is for the release that it was built on.
package_version() { echo "$(gyre_version)-1+deb$(debian_version)"; }
deb_file() { echo "$PACKAGES/gyre_$(package_version)_$(dpkg --print-architecture).deb"; }

# tarball_file ARCHITECTURE: one for another machine lies apart, so that gyre-*.tar.gz is the host's.
tarball_file() {
  local directory=$PACKAGES
  is_host_architecture "$1" || directory+=/$1
  echo "$directory/gyre-$(gyre_version)-linux-$1.tar.gz"
}

is_host_architecture() { [[ $1 == "$(dpkg --print-architecture)" ]]; }

# stage_files PROGRAMS-DIRECTORY PREFIX: what the two have in common.
stage_files() {
  local prefix=$2 page
  install -D --strip --strip-program="$TRIPLET-strip" -t "$prefix/bin" "$1"/{gyre,gyre-bench}
  install -d "$prefix"/share/{man/man1,doc/gyre}
  for page in gyre gyre-bench; do
    sed "s/@VERSION@/$(gyre_version)/" "packaging/$page.1" | gzip -9n >"$prefix/share/man/man1/$page.1.gz"
  done
  install -D -m 644 -t "$prefix/share/gyre" packaging/config.yaml.in
  install -D -m 644 -t "$prefix/lib/systemd/system" packaging/gyre.service
  cp -R --no-preserve=mode README.md CHANGELOG.md SECURITY.md CONTRIBUTING.md docs monitoring \
    "$prefix/share/doc/gyre"
  install -D -m 644 -t "$prefix/share/doc/gyre/examples/config" examples/config/*
  # shellcheck disable=SC2046
  copy_licences "$prefix/share/doc/gyre/licences" $(header_packages)
}

# make_tarball PREFIX FILE
make_tarball() {
  local name
  name=$(basename "$2" .tar.gz)
  cp -a "$1" "$STAGE/$name"
  bundle_libraries "$STAGE/$name"
  # What it takes from a Debian system, for apt-get satisfy. Only outgoing TLS needs it.
  echo ca-certificates >"$STAGE/$name/share/gyre/depends"
  sed -i 's|=/usr/bin/gyre|=/usr/local/bin/gyre|' "$STAGE/$name/lib/systemd/system/gyre.service"
  mkdir -p "${2%/*}"
  rm -f "${2%/*}"/gyre-*.tar.gz
  tar -C "$STAGE" --sort=name --owner=0 --group=0 --numeric-owner -czf "$2" "$name"
}

# make_deb ROOT
make_deb() {
  local root=$1 control depends
  depends=$(depends_of "$root"/usr/bin/*)
  control=$(<packaging/debian/control.in)
  control=${control/@VERSION@/"$(package_version)"}
  control=${control/@ARCHITECTURE@/"$(dpkg --print-architecture)"}
  control=${control/@MAINTAINER@/"${DEBFULLNAME:-Local build} <${DEBEMAIL:-root@localhost}>"}
  control=${control/@SIZE@/"$(du -sk --apparent-size "$root" | cut -f1)"}
  install -D -t "$root/DEBIAN" packaging/debian/{postinst,prerm,postrm}
  printf '%s\n' "${control/@LIBRARIES@/"$depends"}" >"$root/DEBIAN/control"
  (cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
  rm -f "$PACKAGES"/gyre_*.deb
  dpkg-deb --root-owner-group --build "$root" "$(deb_file)" >/dev/null
}

# pack ARCHITECTURE PROGRAMS-DIRECTORY [SYSROOT]: the tarball, and for the host also the .deb.
pack() (
  umask 022
  shopt -s inherit_errexit
  SYSROOT=${3:-}
  TRIPLET=$(dpkg-architecture --host-arch "$1" --query DEB_HOST_MULTIARCH 2>/dev/null)
  STAGE=$(mktemp -d)
  trap 'rm -rf "$STAGE"' EXIT
  stage_files "$2" "$STAGE/deb/usr"
  make_tarball "$STAGE/deb/usr" "$(tarball_file "$1")"
  tarball_file "$1"
  if is_host_architecture "$1"; then
    make_deb "$STAGE/deb"
    deb_file
  fi
)

package_for_host() {
  need server packaging
  step "Building build/gyre and build/gyre-bench" compile release gyre gyre-bench
  step "Packing" pack "$(dpkg --print-architecture)" build
}

package_for_arm64() {
  if is_host_architecture arm64; then
    package_for_host
    return
  fi
  need server packaging aarch64-linux-gnu-g++:g++-aarch64-linux-gnu
  # shellcheck disable=SC2046
  step "Unpacking Debian's arm64 libraries" make_sysroot arm64 $(header_packages)
  step "Building for arm64" compile arm64 gyre gyre-bench
  step "Packing" pack arm64 build/arm64 "$PWD/build/sysroot-arm64"
}

command_package() {
  [[ -n $(debian_version) ]] || die "packages are made on Debian; elsewhere, use docker/Dockerfile"
  case ${1:-} in
    '') package_for_host ;;
    arm64) package_for_arm64 ;;
    check) check_packages "${@:2}" ;;
    *) die "no 'package $*'; there are 'package', 'package arm64' and 'package check'" ;;
  esac
}
