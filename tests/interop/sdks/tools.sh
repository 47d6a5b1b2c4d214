# shellcheck shell=bash
# Installs the official SDKs under build/sdks, and builds and lints the programs that use them.
# Sourced by ./dev.

SDK_SOURCES=$PWD/tests/interop/sdks
SDK_BUILD=$PWD/build/sdks

# install_from LIST DIRECTORY INSTALLER: unless DIRECTORY was made from LIST as it is now, makes
# it anew with INSTALLER LIST DIRECTORY.
install_from() {
  if cmp -s "$1" "$2/.installed-from"; then return; fi
  say "Installing what ${1#"$PWD/"} lists"
  rm -rf "$2"
  "$3" "$1" "$2" || die "could not install what ${1#"$PWD/"} lists; see above"
  cp "$1" "$2/.installed-from"
}

pip_install() { python3 -m venv "$2" && "$2/bin/pip" install --quiet --no-cache-dir -r "$1"; }

maven_install() {
  mvn --batch-mode --quiet --file "$1" -Dmaven.repo.local="$SDK_BUILD/maven" \
    dependency:copy-dependencies -DoutputDirectory="$2"
}

# need_python_packages NAME: returns once build/sdks/NAME is a virtual environment that has what
# python/NAME.txt lists.
need_python_packages() {
  need python
  install_from "$SDK_SOURCES/python/$1.txt" "$SDK_BUILD/$1" pip_install
}

# compile_java_programs [JAVAC-FLAG...]
compile_java_programs() {
  need java
  install_from "$SDK_SOURCES/java/pom.xml" "$SDK_BUILD/jars" maven_install
  javac -encoding UTF-8 -cp "$SDK_BUILD/jars/*" -d "$SDK_BUILD/classes" "$@" \
    "$SDK_SOURCES"/java/*.java
}

# with_go COMMAND...: runs it with a recent Go that keeps its caches under build/.
with_go() {
  need_go
  GOPATH=$SDK_BUILD/go GOMODCACHE=$SDK_BUILD/go/modules GOCACHE=$SDK_BUILD/go/cache \
    GOFLAGS="-modcacherw -buildvcs=false -p=$JOBS" CGO_ENABLED=0 "$@"
}

build_sdk_programs() {
  need_python_packages requirements
  compile_java_programs
  with_go go -C "$SDK_SOURCES/go" build -o "$SDK_BUILD/go-story"
  with_go go -C "$SDK_SOURCES/go" build -o "$SDK_BUILD/go-replay" ./replay
}

lint_python() {
  need_python_packages linters
  "$SDK_BUILD/linters/bin/ruff" check --no-cache --quiet "$SDK_SOURCES/python"
  "$SDK_BUILD/linters/bin/ruff" format --no-cache --quiet --diff "$SDK_SOURCES/python"
}

lint_java() { compile_java_programs -Xlint:all -Werror; }

lint_go() {
  need_go
  local changes
  # Whether a difference sets gofmt's exit status depends on its version.
  changes=$(gofmt -d "$SDK_SOURCES/go" 2>&1 || true)
  [[ -z $changes ]] || die "gofmt: $changes"
  with_go go -C "$SDK_SOURCES/go" vet ./...
}
