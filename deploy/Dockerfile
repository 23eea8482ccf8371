# From the project's root: docker build -f deploy/Dockerfile -t relaxd .
FROM debian:12-slim AS build
WORKDIR /src
COPY deploy/packages.sh deploy/
RUN deploy/packages.sh build package
COPY . .
RUN make -j"$(nproc)" deb

FROM debian:12-slim
COPY --from=build /src/build/relaxd_*.deb /tmp/
RUN apt-get update \
    && apt-get install -y --no-install-recommends /tmp/relaxd_*.deb curl \
    && rm -rf /tmp/relaxd_*.deb /var/lib/apt/lists/* \
    && install -d -o 10001 -g 10001 /var/lib/relaxd
USER 10001:10001
# On this address the daemon starts only with RELAXD_TOKEN_FILE or RELAXD_ALLOW_ANONYMOUS.
ENV RELAXD_HOST=0.0.0.0 RELAXD_STORE=/var/lib/relaxd
VOLUME /var/lib/relaxd
EXPOSE 8080
HEALTHCHECK CMD curl --fail --silent "http://127.0.0.1:${RELAXD_PORT:-8080}/readyz" || exit 1
ENTRYPOINT ["relaxd"]
