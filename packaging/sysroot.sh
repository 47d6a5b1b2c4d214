# shellcheck shell=bash
# Sourced by ./dev: Debian's packages for another architecture, unpacked under build/. Nothing is
# installed, and the host's apt and dpkg keep their state.

# unpack_into_sysroot ROOT DEB: also records the package, so that dpkg-query --root can find it.
unpack_into_sysroot() {
  local root=$1 deb=$2 database=$1/var/lib/dpkg
  dpkg-deb --fsys-tarfile "$deb" |
    tar -xv --keep-directory-symlink -C "$root" |
    sed 's|^\./$|/.|; s|^\.||; s|/$||' >"$database/info/$(dpkg-deb --field "$deb" Package).list"
  printf '%s\nStatus: install ok installed\n\n' "$(dpkg-deb --field "$deb")" >>"$database/status"
}

# make_sysroot ARCHITECTURE PACKAGE...: build/sysroot-ARCHITECTURE, with all that they depend on.
make_sysroot() {
  local architecture=$1 root=$PWD/build/sysroot-$1 downloads=$PWD/build/downloads-$1 deb link
  shift
  local apt=(apt-get -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
    -o "Dir::State=$downloads" -o Dir::State::status=/dev/null -o "Dir::Cache=$downloads"
    -o Debug::NoLocking=1)
  rm -rf "$downloads/archives"
  mkdir -p "$downloads"/{lists,archives}/partial
  "${apt[@]}" update || say "Not every package list could be updated"
  "${apt[@]}" install --download-only --no-install-recommends "$@"

  rm -rf "$root"
  mkdir -p "$root"/{usr/lib,var/lib/dpkg/info}
  ln -s usr/lib "$root/lib"
  for deb in "$downloads"/archives/*.deb; do unpack_into_sysroot "$root" "$deb"; done
  # An absolute link would lead to the host's file.
  while read -r link; do
    ln -sfnr "$root$(readlink "$link")" "$link"
  done < <(find "$root/usr/lib" -lname '/*')
}
