# From the project's root: docker build -f docker/Dockerfile -t gyre .

FROM debian:13-slim AS build
WORKDIR /src
# The compiler and the libraries get a layer of their own, which a change to the code leaves alone.
COPY tools/packages.sh tools/
RUN apt-get update \
 && apt-get install -y --no-install-recommends $(bash -c '. tools/packages.sh && package_names server packaging')
COPY . .
RUN ./dev package \
 && dpkg-deb --extract build/packages/gyre_*.deb /gyre \
 && dpkg-deb --field build/packages/gyre_*.deb Depends >/gyre/depends

# The .deb is not installed: its secrets would be made now, and be the same for everyone who has
# the image.
FROM debian:13-slim
COPY --from=build /gyre/depends /usr/local/share/gyre/
RUN apt-get update \
 && apt-get satisfy -y --no-install-recommends busybox ca-certificates netcat-openbsd \
    "$(cat /usr/local/share/gyre/depends)" \
 && rm -rf /var/lib/apt/lists/*

# Any --user can keep its bans in /var/lib/gyre. The files there are private.
RUN groupadd --gid 10001 gyre \
 && useradd --uid 10001 --gid gyre --home-dir /var/lib/gyre --no-create-home --shell /usr/sbin/nologin gyre \
 && install -d -m 1777 -o gyre -g gyre /var/lib/gyre

# What deployments of Centrifugo expect of its image: the program's name, a user, a working
# directory that it can write to, and BusyBox's wget for health checks.
RUN groupadd --gid 1000 --users gyre centrifugo \
 && useradd --uid 1000 --gid centrifugo --home-dir /centrifugo --no-create-home --shell /usr/sbin/nologin centrifugo \
 && install -d -m 775 -g centrifugo /centrifugo \
 && ln -s ../centrifugo /etc/gyre \
 && ln -s gyre /usr/local/bin/centrifugo \
 && ln -s /usr/bin/busybox /usr/local/bin/wget

COPY --from=build /gyre/usr/share/doc/gyre/licences/ /usr/local/share/doc/gyre/licences/
COPY --from=build /gyre/usr/bin/ /usr/local/bin/
COPY docker/gyre-entrypoint docker/gyre-healthcheck /usr/local/bin/

# A config.json, config.yaml or config.yml that is mounted here, or in /etc/gyre, needs no flag.
WORKDIR /centrifugo
ENV GYRE_HEALTH_ENABLED=true
ENV STATE_DIRECTORY=/var/lib/gyre
VOLUME /var/lib/gyre
# Without a group here, the user gets both of its groups.
USER 10001
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s CMD ["gyre-healthcheck"]
ENTRYPOINT ["gyre-entrypoint"]
