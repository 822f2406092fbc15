VERSION ?= $(shell sed -n 's/^appVersion: //p' charts/externalip-operator/Chart.yaml)
IMAGE_REPOSITORY ?= externalip-operator
PLATFORMS ?= linux/amd64 linux/arm64
# false leaves this machine's paths in the binaries, which lets them share compiled packages with the tests.
TRIMPATH ?= true
PROVIDER ?= aws
QUOTA ?= 20
HISTORIES ?= 1000
SEED ?= 1
PROCS ?= 3
POINTS_ONE_IN ?= 1

export VERSION IMAGE_REPOSITORY PLATFORMS TRIMPATH
export PATH := $(if $(KUBEBUILDER_ASSETS),$(KUBEBUILDER_ASSETS):)$(CURDIR)/.tools/bin:$(PATH)

# These specs spend their time waiting, so several processes share them, each with its own API server.
GINKGO = go run github.com/onsi/ginkgo/v2/ginkgo --procs=$(PROCS) --no-color --timeout=20m $(TESTFLAGS)

.PHONY: help
help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-17s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

.PHONY: tools
tools: ## Fetch the control plane and Helm into .tools/.
	@hack/tools.sh cluster

# kubectl's library for reading files can load Go plugins. With cgo, that makes the linker keep every method of the
# AWS SDK, which more than doubles the binary.
NO_PLUGINS := kustomize_disable_go_plugin_support
# Google's client imports gRPC, whose tracing pages use templates. Those make the linker keep every exported method,
# which adds 13 MB to the binary and to its memory.
NO_TRACING := grpcnotrace

.PHONY: build
build: ## Build the operator and the kubectl plugin into bin/.
	go build -tags $(NO_PLUGINS),$(NO_TRACING) -ldflags='-s -w' -o bin/ ./cmd/...

.PHONY: generate
generate: tools ## Generate deep copies, CRDs, the kustomize manifests and the reference pages.
	hack/generate.sh

.PHONY: demo sandbox
demo: tools build ## Show the operator at work on a simulated cloud. PROVIDER=aws, gcp or tencent.
	@go build -ldflags='-s -w' -o bin/ ./hack/sandbox
	@bin/sandbox -demo -provider=$(PROVIDER)

sandbox: tools build ## Leave the same running, for use with kubectl. QUOTA=20 addresses.
	@go build -ldflags='-s -w' -o bin/ ./hack/sandbox
	@bin/sandbox -provider=$(PROVIDER) -quota=$(QUOTA)

.PHONY: test test-unit test-integration test-fault test-e2e
# All crash points would take about twelve minutes more. An odd number alternates between before and after a write.
test: POINTS_ONE_IN = 11
test: test-unit test-integration test-fault test-e2e ## Run the four suites below, with a share of the crash points.

test-unit: ## Unit, property and conformance tests.
	go test -p=3 $(TESTFLAGS) ./api/... ./cmd/... ./controllers/... ./internal/... ./pkg/... \
		./test/sim/... ./test/conformance ./test/docs ./test/structure ./test/world ./hack

test-integration: PROCS = 6
test-integration: tools ## The controllers against a real API server, on every cloud.
	$(GINKGO) ./test/integration

test-fault: tools ## Every crash point, and a short batch of random histories.
	go test $(TESTFLAGS) -count=1 -timeout=30m -v ./test/fault -points-one-in=$(POINTS_ONE_IN)

test-e2e: tools build ## Helm, the real binaries, migrations, monitoring and two replicas.
	@hack/tools.sh promtool
	$(GINKGO) --label-filter='!upgrade' ./test/e2e

.PHONY: test-upgrade test-image
test-upgrade: tools build ## Upgrade from release 0.2.0 and roll back, and try Helm's guards. Needs the git history.
	hack/last-release.sh
	$(GINKGO) --label-filter=upgrade ./test/e2e

test-image: ## The program that packs and pushes the image.
	go -C hack/image vet .
	go -C hack/image test .

.PHONY: test-race test-moto test-node test-gcp test-guards chaos bench
# Six processes would starve each other under the detector, until calls took longer than the checks allow.
test-race: ## The same suites with the race detector.
	$(MAKE) test TESTFLAGS=-race PROCS=3

test-moto: ## The AWS provider against moto.
	@hack/tools.sh moto
	go test -count=1 -tags=moto,$(NO_TRACING) -run=Moto ./test/conformance ./cmd/externalip-operator/internal/trial

test-node: tools ## The chart and the image on real kubelets and kube-proxies, in namespaces of their own. Needs root.
	@hack/tools.sh node
	$(MAKE) image IMAGE_REPOSITORY=registry.example.com/externalip-operator PUSH=false \
		PLATFORMS=linux/$$(go env GOARCH) TRIMPATH=false
	go build -ldflags='-s -w' -o bin/ ./test/node/echoserver
	go test -count=1 -tags=node,$(NO_TRACING) -v ./test/node -ginkgo.no-color -ginkgo.v $(TESTFLAGS)

test-gcp: tools ## Every shared spec, crash point and history on both settings of Google Cloud. `make test` runs a share.
	ALL_GCP=true $(MAKE) test-integration TESTFLAGS="--label-filter='gcp || gcp-opposite'"
	ALL_GCP=true go test -count=1 -timeout=30m -v ./test/fault -clouds=gcp,gcp-opposite

test-guards: tools ## Remove each main guard in turn, and expect the fault suite to fail.
	hack/remove-guards.sh

chaos: tools ## Random histories on each cloud. HISTORIES=1000, from SEED=1.
	ALL_GCP=true go test -count=1 -timeout=0 -v -run=RandomHistories ./test/fault -histories=$(HISTORIES) -seed=$(SEED)

bench: tools build ## Measure the real binary against the clouds' limits. ONLY=text picks rows.
	go run ./test/bench -only='$(ONLY)'

.PHONY: soak
soak: DURATION = 30m
soak: tools build ## Look for leaks while objects come and go, for DURATION=30m.
	go run ./test/bench -soak='$(DURATION)'

.PHONY: lint coverage verify
# A cache that checkouts share gives one the findings of another, whose paths no exclusion or nolint comment matches.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/.tools/lint-cache
lint: ## Run actionlint, go vet and golangci-lint. The first run takes minutes, for the EC2 SDK.
	@hack/tools.sh golangci-lint
	@hack/tools.sh actionlint
	actionlint
	go vet -tags=moto,live,node,$(NO_TRACING) ./...
	golangci-lint run ./...

coverage: ## Fail if the unit tests of a package that makes decisions cover under 90% of its statements.
	hack/coverage.sh

verify: generate ## Fail if a generated file or go.mod is stale.
	go mod tidy -diff
	@test -z "$$(git status --porcelain)" || \
		{ git status --short; echo "Run make generate, and commit the result."; exit 1; }

.PHONY: image dist
image: ## Build the image $(IMAGE_REPOSITORY):$(VERSION) for PLATFORMS into bin/image.tar. PUSH=true pushes it.
	hack/image.sh

dist: tools ## Build the chart, install.yaml, the binaries, a Krew manifest, an SBOM and checksums into dist/.
	@hack/tools.sh syft
	hack/dist.sh
