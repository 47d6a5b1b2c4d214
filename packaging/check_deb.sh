# shellcheck shell=bash
# shellcheck disable=SC2016 # The scripts in single quotes are expanded in the tree.
# Sourced by ./dev: the .deb's whole life in a minimal Debian, first bare and then booted.
# The booted one has no network but its own loopback.

TREE=$CHECK_DIRECTORY/tree
CHECKS_PASSED=0

# check TITLE COMMAND...: its output is shown only if it fails.
check() {
  local title=$1 log=$TREE.log status
  shift
  # In a condition, the command would run without errexit.
  set +e
  (set -e && "$@") >"$log" 2>&1
  status=$?
  set -e
  if ((status != 0)); then
    cat "$log" >&2
    die "failed: $title"
  fi
  echo "ok: $title"
  CHECKS_PASSED=$((CHECKS_PASSED + 1))
}

TREE_SHELL=(env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive bash -euxo pipefail -c)

# in_tree SCRIPT: with the host's network, for apt.
in_tree() { chroot "$TREE" "${TREE_SHELL[@]}" "$1"; }

# booted SCRIPT
booted() { nsenter --target "$INIT" --all --root --wd "${TREE_SHELL[@]}" "$1"; }

make_tree() {
  rm -rf --one-file-system "$TREE"
  cp -a "$(bare_tree "$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)")" "$TREE"
  in_tree 'apt-get update'

  cp "$(deb_file)" "$TREE/gyre.deb"
  cp "$(tarball_file "$(dpkg --print-architecture)")" "$TREE/gyre.tar.gz"
  in_tree 'dpkg-deb --raw-extract /gyre.deb /next
    sed -i "s/^Version: .*/&.1/" /next/DEBIAN/control
    dpkg-deb -Znone --build /next /next.deb'
}

# Sets INIT once systemd is up. The container goes down when the calling shell ends.
boot_tree() {
  # Without a systemd on the host, there is nobody to ask for a control group.
  local flags=()
  [[ -d /run/systemd/system ]] || flags=(--keep-unit)
  systemd-nspawn --quiet --directory="$TREE" --machine=gyre-check --boot --private-network \
    --register=no --console=passive --link-journal=no "${flags[@]}" &>"$TREE.console" &
  local container=$! deadline=$((SECONDS + 120))
  # shellcheck disable=SC2064
  trap "kill $container && wait $container" EXIT
  until INIT=$(pgrep --parent "$container" --exact systemd) &&
    booted '[[ $(systemctl is-system-running) =~ running|degraded ]]' 2>/dev/null; do
    if ! kill -0 "$container" || ((SECONDS > deadline)); then die "no boot; see $TREE.console"; fi
    sleep 0.2
  done
}

# The official SDK, in the container's network, gets what gyre publish sends.
serves_a_client() {
  local config='--config /etc/gyre/config.yaml'
  TOKEN=$(booted "gyre gentoken $config --user ann --quiet") \
  CHANNEL_TOKEN=$(booted "gyre gensubtoken $config --user ann --channel news --quiet") \
    nsenter --target "$INIT" --net node packaging/check_client.js \
    nsenter --target "$INIT" --all --root --wd "${TREE_SHELL[@]}" "gyre publish $config \"\$@\"" bash
}

runs_consumers() { GYRE_INIT=$INIT nsenter --target "$INIT" --net node --test tests/packaging/service.test.js; }

# A block outlasts a restart of the service.
keeps_a_ban() {
  booted '
    cd /etc/gyre
    key=$(sed -n "s/^  key: \"\(.*\)\"/\1/p" config.yaml)
    body="{\"user\":\"mallory\"}"
    exec 3<>/dev/tcp/127.0.0.1/9000
    printf "POST /api/block_user HTTP/1.0\r\nX-API-Key: %s\r\nContent-Length: %s\r\n\r\n%s" \
      "$key" ${#body} "$body" >&3
    grep "\"result\"" <&3
    [[ $(stat -c "%U %a" /var/lib/gyre/gyre-bans.db) == "gyre 600" ]]
    systemctl restart gyre
    [[ $(timeout 30 gyre subscribe --user mallory news 2>&1) == *3503* ]]'
}

check_bare_tree() {
  check "the .deb installs without systemd, and its Depends are enough for both programs" in_tree '
    apt-get install -y --no-install-recommends /gyre.deb
    gyre-bench --help
    setpriv --reuid=gyre --regid=gyre --clear-groups gyre checkconfig --strict -c /etc/gyre/config.yaml'
  check "it made four different secrets, which only root and gyre can read" in_tree '
    [[ $(grep -oE "[0-9a-f]{64}" /etc/gyre/config.yaml | sort -u | tee /first-secrets | wc -l) == 4 ]]
    [[ $(stat -c "%U:%G %a" /etc/gyre/config.yaml) == "root:gyre 640" ]]'
  check "systemd can be added" in_tree '
    dpkg --purge gyre
    apt-get install -y --no-install-recommends systemd
    systemctl mask console-getty.service'
}

check_service() {
  check "installing enables and starts the service, with new secrets" booted '
    dpkg --install /gyre.deb
    systemctl is-enabled gyre
    [[ $(systemctl show -P StatusText gyre) == Serving ]]
    [[ $(stat -c %U /proc/"$(systemctl show -P MainPID gyre)"/status) == gyre ]]
    gyre checkhealth --ready -c /etc/gyre/config.yaml
    ! grep -Ff /first-secrets /etc/gyre/config.yaml'
  check "the official SDK gets a publication" serves_a_client
  check "it consumes from PostgreSQL, Kafka and Redis" runs_consumers
  check "systemd finds no fault in the unit, and rates its exposure 2.0 or less" booted '
    [[ -z $(systemd-analyze verify --man=no gyre.service 2>&1 | tee /dev/stderr) ]]
    systemd-analyze security --threshold=20 gyre.service'
  check "its sandbox lets it measure itself" booted '
    exec 3<>/dev/tcp/127.0.0.1/9000
    printf "GET /metrics HTTP/1.0\r\n\r\n" >&3
    [[ $(grep -cE "^process_(resident_memory_bytes|open_fds) [1-9]" <&3) == 2 ]]'
  check "a ban is kept in its state directory, and outlasts a restart" keeps_a_ban
  check "a reload applies a new API key in the same process; a broken file fails it" booted '
    cd /etc/gyre
    pid=$(systemctl show -P MainPID gyre)
    sed -i "s/^  key: \"/&new/" config.yaml
    if gyre publish news 1; then exit 1; fi
    systemctl reload gyre
    timeout 30 sh -c "until gyre publish news 1; do sleep 0.1; done"
    echo "broken: [" >>config.yaml
    if systemctl reload gyre; then exit 1; fi
    sed -i "\$d" config.yaml
    [[ $(systemctl show -P MainPID gyre) == "$pid" ]]'
  check "it comes back after a crash" booted '
    systemctl kill --signal=KILL gyre
    timeout 60 sh -c "until [ \$(systemctl show -P NRestarts gyre) = 1 ] && systemctl is-active gyre; do sleep 0.2; done"'
  check "it starts with io_uring refused, on a low port, with SQLite, a log and a pid file" booted '
    sed -i "s/internal_port: 9000/internal_port: 900/" /etc/gyre/config.yaml
    mkdir /etc/systemd/system/gyre.service.d
    printf "[Service]\nSystemCallFilter=~io_uring_setup\n" >/etc/systemd/system/gyre.service.d/no-ring.conf
    cat >>/etc/gyre/config.yaml <<END
engine: {type: sqlite, sqlite: {path: /var/lib/gyre/history.db}}
channel: {without_namespace: {history_size: 10, history_ttl: 1h}}
log: {file: /var/log/gyre/gyre.log}
pid_file: /run/gyre/gyre.pid
END
    systemctl daemon-reload
    systemctl restart gyre
    [[ $(</run/gyre/gyre.pid) == "$(systemctl show -P MainPID gyre)" ]]
    timeout 30 sh -c "until grep sends.*plain /var/log/gyre/gyre.log; do sleep 0.1; done"'
  check "the SDK is served then too" serves_a_client
}

check_upgrade_and_removal() {
  check "an upgrade restarts the server, and keeps its configuration and history" booted '
    cd /etc/gyre
    cp config.yaml /before.yaml
    pid=$(systemctl show -P MainPID gyre)
    dpkg --install /next.deb
    cmp config.yaml /before.yaml
    [[ $(systemctl show -P MainPID gyre) != "$pid" ]]
    gyre publish --verbose news 2 | grep "\"offset\":2,"'
  check "an upgrade leaves a disabled service alone" booted '
    systemctl disable --now gyre
    dpkg --install /next.deb
    [[ $(systemctl is-enabled gyre) == disabled && $(systemctl is-active gyre) == inactive ]]
    systemctl enable --now gyre'
  check "removing stops the server and keeps both; installing again takes them up" booted '
    dpkg --remove gyre
    [[ $(systemctl is-active gyre) == inactive ]]
    dpkg --install /next.deb
    cmp /etc/gyre/config.yaml /before.yaml
    gyre publish -c /etc/gyre/config.yaml --verbose news 3 | grep "\"offset\":3,"'
  check "purging leaves nothing" booted '
    rm -r /etc/systemd/system/gyre.service.d
    dpkg --purge gyre
    [[ -z $(find /etc /usr /var /run -name "gyre*" | tee /dev/stderr) ]]'
  check "the tarball installs as docs/install.md says" booted '
    tar -xzf /gyre.tar.gz -C /usr/local --strip-components=1
    userdel gyre
    useradd --system --user-group --shell /usr/sbin/nologin gyre
    install -d -m 750 -g gyre /etc/gyre
    gyre genconfig -c /etc/gyre/config.yaml --http_server.address=127.0.0.1
    chgrp gyre /etc/gyre/config.yaml && chmod 640 /etc/gyre/config.yaml
    systemctl enable --now gyre
    [[ $(</proc/"$(systemctl show -P MainPID gyre)"/comm) == gyre ]]
    systemctl reload gyre'
  check "it serves the SDK" serves_a_client
  check "it consumes too, although its user's home is hidden from it" runs_consumers
}

package_check_deb() (
  need debootstrap systemd-container procps
  package_for_host
  check "a minimal Debian is made" make_tree
  check_bare_tree
  boot_tree
  check_service
  check_upgrade_and_removal
  echo "$CHECKS_PASSED passed, 0 failed"
)
