# shellcheck shell=bash
# Sourced by ./dev: building each package, and running it in a minimal Debian. A part is a function
# named package_check_NAME. What the parts keep between runs is in CHECK_DIRECTORY.

CHECK_DIRECTORY=$PWD/build/package-check
source packaging/check_deb.sh

# bare_tree RELEASE: prints the path of a minimal tree of that Debian release, made at first use.
bare_tree() {
  local tree=$CHECK_DIRECTORY/bare-$1 partial=$CHECK_DIRECTORY/partial
  if [[ ! -d $tree ]]; then
    say "Making a minimal Debian $1"
    rm -rf --one-file-system "$partial"
    # debootstrap mounts /proc, which must not outlast it.
    unshare --mount debootstrap --variant=minbase "$1" "$partial" ${GYRE_MIRROR:+"$GYRE_MIRROR"} \
      >"$partial.log" 2>&1 || die "debootstrap failed; see $partial.log"
    rm -f "$partial"/var/cache/apt/archives/*.deb
    apt-config dump --no-empty | sed -nE '/^Acquire::(Check-|https?::Proxy)/p' >"$partial/etc/apt/apt.conf.d/host"
    echo force-unsafe-io >"$partial/etc/dpkg/dpkg.cfg.d/unsafe-io"
    mv "$partial" "$tree"
  fi
  echo "$tree"
}

# run_offline_tests NAME: in a network of their own, where the usual ports are free.
run_offline_tests() {
  need bwrap:bubblewrap ip:iproute2
  # shellcheck disable=SC2016
  unshare --net --mount sh -c 'ip link set lo up && exec node --test --test-reporter=spec "$0"' \
    "tests/packaging/$1.test.js"
}

# A tree with BusyBox alone stands for the systems that have another C library, or an older one.
package_check_tarball() {
  need debootstrap
  package_for_host
  local trees busybox=$CHECK_DIRECTORY/busybox
  trees=$(bare_tree bookworm)
  trees+=:$(bare_tree trixie)
  extract_packages "$busybox" busybox-static
  mkdir -p "$busybox"/{bin,etc}
  chroot "$busybox" "$(find "$busybox" -type f -path '*/bin/busybox' -printf /%P)" --install -s /bin
  GYRE_TARBALL=$(tarball_file "$(dpkg --print-architecture)") GYRE_TREES=$trees:$busybox \
    run_offline_tests tarball
}

package_check_arm64() {
  need qemu-aarch64:qemu-user
  package_for_arm64
  GYRE_TARBALL=$(tarball_file arm64) GYRE_TREES=/ GYRE_EMULATOR=qemu-aarch64 run_offline_tests tarball
}

# Buildah runs the Dockerfile's steps in a chroot, so the check needs no container engine. A minimal
# tree takes the place of the base image, so it needs no registry.
package_check_image() {
  need debootstrap buildah:buildah
  local tree base storage=$CHECK_DIRECTORY/images
  tree=$(bare_tree trixie)
  mkdir -p "$CHECK_DIRECTORY/ccache"
  # Buildah leaves mounts behind, which a namespace takes with it.
  local buildah=(unshare --mount buildah --root "$storage" --runroot "$storage.run")
  if ! "${buildah[@]}" images localhost/debian:13-slim &>/dev/null; then
    base=$("${buildah[@]}" from scratch)
    "${buildah[@]}" copy --quiet "$base" "$tree" /
    "${buildah[@]}" config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$base"
    "${buildah[@]}" commit --quiet --rm --format docker "$base" localhost/debian:13-slim
  fi
  step "Building the image" "${buildah[@]}" build --isolation chroot --format docker --layers --pull-never \
    --volume "$CHECK_DIRECTORY/ccache:/root/.cache/ccache" --file docker/Dockerfile --tag gyre .
  GYRE_IMAGES=$storage run_offline_tests image
}

check_packages() {
  local part parts=(deb tarball image arm64)
  ((EUID == 0)) || die "the check mounts file systems and boots a container, so it must run as root"
  if (($# > 0)); then
    declare -F "package_check_$1" >/dev/null || die "no part '$1'; choose from: ${parts[*]}"
    parts=("$1")
  fi
  need node postgres kafka redis
  mkdir -p "$CHECK_DIRECTORY"
  for part in "${parts[@]}"; do "package_check_$part"; done
}
