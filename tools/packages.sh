# shellcheck shell=bash
# What each of ./dev's commands needs from the system, and installing the part that is missing.

# Prints Debian's major version, or nothing on another system.
debian_version() (
  [[ -r /etc/os-release ]] || exit 0
  # shellcheck source=/dev/null
  source /etc/os-release
  # Testing and unstable have no number, and are newer than any release.
  if [[ ${ID:-} == debian ]]; then echo "${VERSION_ID:-99}"; fi
)

# Prints a group's Debian packages. With PROGRAM:PACKAGE, any PROGRAM on the path will do.
packages_of() {
  local boost=''
  if [[ $(debian_version) == 12 ]]; then boost=1.81; fi
  case $1 in
    server)
      echo g++:g++ cmake:cmake ninja:ninja-build ccache:ccache pkg-config:pkg-config \
        "libboost$boost-dev" "libboost-url$boost-dev" libcli11-dev libhiredis-dev libpq-dev \
        libprotozero-dev librdkafka-dev libre2-dev libspdlog-dev libsqlite3-dev libssl-dev \
        libsystemd-dev libtomlplusplus-dev liburing-dev libutfcpp-dev libyaml-cpp-dev \
        nlohmann-json3-dev prometheus-cpp-dev zlib1g-dev
      ;;
    packaging) echo dpkg-shlibdeps:dpkg-dev strip:binutils ;;
    tests) echo libgtest-dev librapidcheck-dev ;;
    benchmarks) echo libbenchmark-dev libconcurrentqueue-dev libtbb-dev ;;
    node) echo node:nodejs npm:npm openssl:openssl ;;
    browser) echo "${GYRE_CHROMIUM:-chromium}:chromium" ;;
    # For a daemon, only what it links: see unpack.
    nginx) echo libcrypt1 libpcre2-8-0 libssl-dev zlib1g ;;
    redis) echo redis-check-rdb:redis-tools ;;
    postgres) echo setpriv:util-linux libicu-dev libpq5 libreadline-dev libxml2 tzdata ;;
    pgbouncer) echo libc-ares-dev libevent-dev libpam0g libssl-dev libsystemd0 ;;
    kafka) echo kcat:kcat ;; # It runs librdkafka's mock cluster.
    nats | prometheus) ;;
    python) echo python3:python3 python3-venv ca-certificates ;;
    java) echo javac:default-jdk-headless mvn:maven ;;
    sanitizers) echo clang++-22:clang-22 libclang-rt-22-dev llvm-symbolizer-22:llvm-22 mold:mold ;;
    formatter) echo clang-format-22:clang-format-22 ;;
    linters) echo clang-tidy-22:clang-tidy-22 shellcheck:shellcheck ;;
    *) echo "$1" ;;
  esac
}

# Prints the groups' packages by name alone, for apt-get.
package_names() {
  local group
  for group; do packages_of "$group"; done | sed 's/[^ ]*://g'
}

has_program() { command -v "$1" >/dev/null; }
has_package() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

apt_as_root() {
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300)
  if ((EUID != 0)); then apt=(sudo "${apt[@]}"); fi
  "${apt[@]}" "$@"
}

# One dead source fails the update, yet the others may have all that is needed.
update_package_lists() { apt_as_root update || say "Not every package list could be updated"; }

install_with_apt() {
  ((EUID == 0)) || has_program sudo || die "there is no sudo; as root, run: apt-get install $*"
  say "Installing $*"
  update_package_lists
  # --no-remove: Boost 1.81 conflicts with 1.74, and that choice is the owner's to make.
  apt_as_root install -y --no-install-recommends --no-remove "$@" ||
    die "could not install the packages; see above, then try: apt-get install $*"
}

install_node_modules() {
  node -e 'const [major, minor] = process.versions.node.split(".").map(Number);
           process.exit(major * 100 + minor >= 1819 ? 0 : 1)' ||
    die "Node.js 18.19 or later is needed, and $(command -v node) is $(node --version)"
  local installed=node_modules/.installed-from
  if ! cmp -s package-lock.json $installed; then
    say "Installing the npm packages"
    npm ci --include=dev --ignore-scripts --no-audit --no-fund
    cp package-lock.json $installed
  fi
}

# extract_packages DIRECTORY PACKAGE...
extract_packages() (
  local root=$1 archive
  shift
  has_program apt-get || die "install $1 first"
  say "Unpacking $* in $root"
  rm -rf "$root" "$root.partial" && mkdir -p "$root.partial" && cd "$root.partial" || exit
  # The package lists may be missing, or name a version that is gone.
  apt-get -q download "$@" || { update_package_lists && apt-get -q download "$@"; } ||
    die "could not download $*; see above"
  for archive in *.deb; do dpkg-deb --extract "$archive" .; done
  mv "$PWD" "${PWD%.partial}"
)

# unpack PROGRAM [PACKAGE...]: puts a daemon on the path. If the system has none, its package and
# the others are unpacked under build/, for installing would start it, now and at every boot.
unpack() {
  local root=$PWD/build/$1
  [[ :$PATH: == *:/usr/sbin:* ]] || PATH+=:/usr/sbin
  if has_program "$1"; then return; fi
  PATH+=:$root/usr/bin:$root/usr/sbin
  has_program "$1" || extract_packages "$root" "$@"
}

# Debian's PostgreSQL has its version in the names of its packages and its directories.
unpack_postgres() {
  local root=$PWD/build/postgres programs version
  if has_program initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then return; fi
  if [[ ! -d $root ]]; then
    has_program apt-get || die "install PostgreSQL first, and put its initdb on the path"
    apt-cache show postgresql &>/dev/null || update_package_lists
    version=$(apt-cache depends postgresql | sed -n 's/.*Depends: postgresql-\([0-9]*\)$/\1/p')
    extract_packages "$root" "postgresql-$version" "postgresql-client-$version"
  fi
  programs=("$root"/usr/lib/postgresql/*/bin)
  PATH+=:${programs[0]}
}

# need GROUP...: returns once everything in the groups is there. A package may stand for a group.
need() {
  local debian group entry entries missing=() unchecked=()
  debian=$(debian_version)
  for group; do
    read -ra entries <<<"$(packages_of "$group")"
    for entry in "${entries[@]}"; do
      if [[ $entry == *:* ]]; then
        has_program "${entry%:*}" || missing+=("${entry##*:}")
      elif ((${debian:-0} >= 12)); then
        has_package "$entry" || missing+=("$entry")
      else
        unchecked+=("$entry")
      fi
    done
  done

  if ((${#unchecked[@]} > 0)); then
    say "Libraries needed, by their Debian names (Boost 1.81 or later): ${unchecked[*]}"
  fi
  if ((${#missing[@]} > 0)); then
    ((${debian:-0} >= 12)) || die "install these first (by their Debian names): ${missing[*]}"
    install_with_apt "${missing[@]}"
  fi
  if [[ " $* " == *" node "* ]]; then install_node_modules; fi
  if [[ " $* " == *" nginx "* ]]; then unpack nginx; fi
  if [[ " $* " == *" nats "* ]]; then unpack nats-server; fi
  if [[ " $* " == *" postgres "* ]]; then unpack_postgres; fi
  if [[ " $* " == *" pgbouncer "* ]]; then unpack pgbouncer; fi
  if [[ " $* " == *" prometheus "* ]]; then
    unpack prometheus
    unpack promtool # A package of its own since Debian 13.
  fi
  if [[ " $* " == *" redis "* ]]; then
    # Each is a link to a program of redis-tools, which must lie beside it.
    unpack redis-server redis-tools
    unpack redis-sentinel redis-tools
  fi
}
