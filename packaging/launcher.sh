#!/bin/sh
# Starts a program of the tarball with the tarball's own libraries. They include glibc and its
# loader, so the system's versions do not matter.
set -eu
self=$(readlink -f -- "$0")
name=${self##*/}
home=${self%/*/*}/lib/gyre

# This OpenSSL looks for the root certificates only where Debian keeps them.
if [ -z "${SSL_CERT_FILE-}" ] && [ ! -d /usr/lib/ssl/certs ]; then
  for roots in /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt \
    /etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem /etc/ssl/ca-bundle.pem /etc/ssl/cert.pem; do
    if [ -r "$roots" ]; then
      export SSL_CERT_FILE="$roots"
      break
    fi
  done
fi

# Cyrus SASL, which librdkafka starts, would load the system's plugins, which are built for another
# C library. Gyre uses none, so it is pointed at a directory that does not exist.
export SASL_PATH="$home/sasl2"

# The loader runs under the program's name, which is then the name that ps and pkill see.
exec "$home/loader/$name" --library-path "$home/libraries" "$home/programs/$name" "$@"
