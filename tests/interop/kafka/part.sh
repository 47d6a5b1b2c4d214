# shellcheck shell=bash
# The part `./dev interop kafka`. Sourced by ./dev.

# Debian 12's librdkafka can use SCRAM only with the first of these.
KAFKA_VERSIONS=(3.9.1 4.1.0)

build_kafka_broker() {
  local build=$PWD/build/kafka/$GYRE_KAFKA_VERSION
  MAVEN_OPTS="${MAVEN_OPTS:-} -Dkafka.version=$GYRE_KAFKA_VERSION" \
    install_from "$PWD/tests/interop/kafka/pom.xml" "$build/jars" maven_install
  javac -encoding UTF-8 -cp "$build/jars/*" -d "$build/classes" tests/interop/kafka/*.java
}

interop_kafka() {
  need node redis java
  [[ -n ${GYRE_BIN:-} ]] || build_server
  local -x GYRE_KAFKA_VERSION
  for GYRE_KAFKA_VERSION in "${KAFKA_VERSIONS[@]}"; do
    step "Fetching Kafka $GYRE_KAFKA_VERSION" build_kafka_broker
    step "Consuming from Kafka $GYRE_KAFKA_VERSION" \
      node --test --test-reporter=spec tests/interop/kafka/*.test.js
  done
}
