ARG BUILDER=golang:1.26
FROM --platform=$BUILDPLATFORM $BUILDER AS build
WORKDIR /src
COPY go.mod go.sum ./
COPY api api
COPY cmd cmd
COPY controllers controllers
COPY internal internal
COPY pkg pkg
ARG TARGETARCH
ARG VERSION=dev
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH go build -tags=grpcnotrace -trimpath \
    -ldflags "-s -w -X externalip.dev/operator/internal/version.Version=$VERSION" \
    -o /externalip-operator ./cmd/externalip-operator

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /externalip-operator /
USER 65532:65532
ENTRYPOINT ["/externalip-operator"]
