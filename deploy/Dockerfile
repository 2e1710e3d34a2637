# From the top of the checkout: docker build -f deploy/Dockerfile -t grokd .

FROM debian:12-slim AS build
WORKDIR /src
# A layer of their own, so that a change to the code installs nothing again.
COPY deploy/setup.sh deploy/
RUN ["bash", "-c", ". deploy/setup.sh; need_build_packages; need_packages dpkg-dev file; need_grok"]
COPY . .
RUN --mount=type=cache,target=/root/.cache/ccache deploy/package.sh

# The agent can use only the tools that are here. Build on this image to add yours.
FROM debian:12-slim
# Debian's archive keeps only the newest build of a package, so versions cannot be pinned.
# hadolint ignore=DL3008
RUN --mount=from=build,source=/src/build/package,target=/package \
    useradd --uid 10001 --user-group --home-dir /var/lib/grokd --shell /bin/bash grokd \
    && install -d -o grokd -g grokd /var/lib/grokd /workspace \
    && apt-get update \
    && apt-get install -y --no-install-recommends /package/*.deb git tini \
    && rm -rf /var/lib/apt/lists/*

# No turn can outlive its container, so on SIGTERM the service waits for them.
ENV HOME=/var/lib/grokd \
    GROKD_ON_SHUTDOWN=drain \
    GROKD_GROK=/usr/libexec/grokd/grok \
    GROKD_DATA_DIR=/var/lib/grokd/data \
    GROKD_ADDRESS=unix:///var/lib/grokd/data/grokd.sock
USER 10001:10001
WORKDIR /workspace
VOLUME /var/lib/grokd
EXPOSE 50051
HEALTHCHECK CMD ["grokctl", "sessions"]
ENTRYPOINT ["tini", "--", "grokd"]
