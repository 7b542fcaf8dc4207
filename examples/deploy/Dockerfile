# From the repository's root: docker build -f examples/deploy/Dockerfile -t pgwitness .

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path host --root /out

# The same Debian release as above, as the binary needs that C library.
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 pgwitness \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/pgwitness --no-create-home pgwitness \
    && install -d -o pgwitness -g pgwitness /var/lib/pgwitness /var/lib/pgwitness/connectors /var/lib/pgwitness/plugins \
    && install -d -o pgwitness -g pgwitness -m 0700 /var/lib/pgwitness/.pgwitness /var/cache/pgwitness
COPY --from=build /out/bin/pgwitness /usr/local/bin/pgwitness

# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /var/lib/pgwitness
ENV PGWITNESS_CACHE_DIR=/var/cache/pgwitness
EXPOSE 9464
ENTRYPOINT ["pgwitness"]
CMD ["run", "--listen", "0.0.0.0:9464"]
