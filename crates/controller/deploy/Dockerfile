# From the top of the repository:
#   docker buildx build --platform linux/amd64,linux/arm64 -f crates/controller/deploy/Dockerfile .
# Compiling the EC2 SDK takes about 8 GiB of memory.
FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo --config .cargo/release.toml build --locked --release --package plimsoll \
 && crates/controller/deploy/assemble-root target/release/plimsoll /image

FROM scratch
COPY --from=build /image /
LABEL org.opencontainers.image.title="Plimsoll" \
      org.opencontainers.image.description="A node autoscaler for Kubernetes" \
      org.opencontainers.image.licenses="Apache-2.0"
ENV PATH=/
USER 65534:65534
WORKDIR /
EXPOSE 8085
ENTRYPOINT ["/plimsoll"]
