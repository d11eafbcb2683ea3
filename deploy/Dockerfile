# From the repository's root: docker build --file deploy/Dockerfile --tag skidway .
FROM rust:1.95-bookworm AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libclang-dev libkrb5-dev pkg-config \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY . .
RUN deploy/build /binaries

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libgssapi-krb5-2 \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 skidway \
    && useradd --uid 10001 --gid skidway --home-dir /var/lib/skidway --shell /usr/sbin/nologin skidway \
    && install --directory --owner skidway --group skidway /var/lib/skidway
COPY --from=build /binaries/ /usr/bin/
COPY LICENSE /usr/share/doc/skidway/
COPY deploy/container.properties /etc/skidway/server.properties

# A number, since Kubernetes cannot tell from a name that it is not root.
USER 10001:10001
WORKDIR /var/lib/skidway
VOLUME /var/lib/skidway
EXPOSE 9092 9404
ENTRYPOINT ["skidway"]
CMD ["serve", "/etc/skidway/server.properties"]
