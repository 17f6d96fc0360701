ARG BUILDER=docker.io/library/rust:1.95-trixie
# glibc, CA certificates and nothing else: no shell, no package manager.
ARG RUNTIME=gcr.io/distroless/cc-debian13

FROM $BUILDER AS build
WORKDIR /src
COPY . .
# Without the default features there is no `allot dev`, and so no MongoDB installer.
RUN cargo build --profile dist --locked --package allot --no-default-features

FROM $RUNTIME
COPY --from=build /src/target/dist/allot /usr/local/bin/allot
USER 65532:65532
ENV ALLOT_LISTEN=0.0.0.0:4000 ALLOT_OPERATOR_LISTEN=0.0.0.0:4001
EXPOSE 4000 4001
ENTRYPOINT ["/usr/local/bin/allot"]
CMD ["serve"]
