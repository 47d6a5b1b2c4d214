# shellcheck shell=bash
# Sourced by ./dev: which libraries the programs use, copies of them, and their licences.
# They are looked up under $SYSROOT, which is empty for the host's.

library_file() { realpath -e "$SYSROOT/usr/lib/$TRIPLET/$1" || die "there is no library $1"; }

# libraries_needed_by FILE...: their names, directly or through one another.
libraries_needed_by() {
  local queue=("$@") index name
  local -A seen=()
  for ((index = 0; index < ${#queue[@]}; index++)); do
    for name in $(readelf --dynamic "${queue[index]}" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'); do
      [[ -z ${seen[$name]:-} ]] || continue
      seen[$name]=1
      queue+=("$(library_file "$name")")
      echo "$name"
    done
  done
}

query_packages() { dpkg-query --admindir="$SYSROOT/var/lib/dpkg" "$@"; }

package_of_library() {
  local file
  file=$(library_file "$1")
  # Debian 12 lists some files under /lib, which is a link to /usr/lib.
  query_packages --search "*/lib/$TRIPLET/${file##*/}" | sed -n '/^diversion/!{s/:.*//p;q}'
}

# The packages whose headers are compiled into the programs.
header_packages() { package_names server | xargs -n1 | grep -e '-dev$'; }

# copy_licences DIRECTORY PACKAGE...: each one's notice, and a list of where its source is.
copy_licences() {
  local directory=$1 package
  shift
  for package; do
    install -D -m 644 "$SYSROOT/usr/share/doc/$package/copyright" "$directory/$package.txt"
  done
  # The notices refer to these for the full text of the GPL, the LGPL and others.
  cp -RL --no-preserve=mode /usr/share/common-licenses "$directory"
  # shellcheck disable=SC2016 # dpkg-query expands these.
  query_packages --show \
    --showformat '${Package} https://snapshot.debian.org/package/${source:Package}/${source:Version}/\n' \
    "$@" | sort -u >>"$directory/SOURCES"
}

# bundle_libraries PREFIX: moves the programs to lib/gyre, beside all that they load, and leaves
# the launcher in the place of each.
bundle_libraries() {
  local prefix=$1 home=$1/lib/gyre programs=("$1"/bin/*) names name loader packages=()
  names=$(libraries_needed_by "${programs[@]}")
  loader=$(grep '^ld-' <<<"$names")
  for name in $names; do
    install -D "$(library_file "$name")" "$home/libraries/$name"
    packages+=("$(package_of_library "$name")")
  done
  copy_licences "$prefix/share/doc/gyre/licences" "${packages[@]}"

  mkdir "$home"/{loader,programs}
  for name in "${programs[@]##*/}"; do
    mv "$prefix/bin/$name" "$home/programs"
    install packaging/launcher.sh "$prefix/bin/$name"
    ln -s "../libraries/$loader" "$home/loader/$name"
  done
}

# depends_of PROGRAM...: the host's packages that they link, as a Depends field.
depends_of() (
  local scratch
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  # It insists on being in a source package. Its warnings are of paths that /usr's merge diverts.
  mkdir "$scratch/debian" && touch "$scratch/debian/control" && cd "$scratch" || exit
  dpkg-shlibdeps -O "$@" >depends 2>log || die "$(<log)"
  sed -n 's/^shlibs:Depends=//p' depends
)
