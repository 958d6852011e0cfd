GO ?= go
# The race detector needs cgo, a C compiler and a platform that has it.
RACE = $(shell $(GO) build -race errors >/dev/null 2>&1 && $(GO) build -race runtime/race runtime/cgo >/dev/null 2>&1 && echo -race)

.PHONY: build demo test test-infra simulate mutants e2e vm vm-all bench bench-vm lint dist dist-check

build:
	CGO_ENABLED=0 $(GO) build -trimpath -o bin/ ./cmd/kindling

demo:
	$(GO) run ./cmd/kindling demo

test:
	$(GO) test $(RACE) ./...

test-infra:
	$(GO) test -C infra/clusterapi ./...
	scripts/provider-test.sh

SCHEDULES ?= 100000

simulate:
	$(GO) test ./test/simulation -run '^TestSchedules$$' -v -count=1 -timeout=0 -schedules $(SCHEDULES)

mutants:
	$(GO) test ./test/simulation -tags mutants -run '^TestMutants$$' -v -count=1 -timeout=0

e2e:
	scripts/e2e.sh

vm:
	scripts/vm.sh

vm-all:
	scripts/vm-peers.sh release
	scripts/vm.sh -tags vm,vmall -timeout 3h

bench:
	scripts/vm-peers.sh release matchbox
	$(GO) test -C test/bench -tags bench -count=1 -timeout 40m

PAIRS ?= 7
SYSTEM ?= .

bench-vm:
	scripts/vm-peers.sh release
	scripts/vm.sh -tags vm,bench -run '^TestBench$$/$(SYSTEM)' -timeout 0 -parallel 1 -pairs $(PAIRS)

lint:
	scripts/lint.sh

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

dist:
	$(GO) run ./scripts/dist -version '$(VERSION)' -platforms '$(PLATFORMS)'

dist-check: dist
	scripts/e2e.sh -tags e2e,dist -run '^TestDist' -dist-version '$(VERSION)' -dist-platforms '$(PLATFORMS)'
