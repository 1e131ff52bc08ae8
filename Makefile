MODULES := . bench gorm examples/web
BENCHMARKS := filter guard http resp redisfilter
CACHE := $(if $(filter Darwin,$(shell uname)),$(HOME)/Library/Caches,$(or $(XDG_CACHE_HOME),$(HOME)/.cache))/doorlist

export DOORLIST_TEST_SERVERS := required
# golangci-lint caches findings by a file's content but with its path. Shared between checkouts, the cache replays
# findings for files that are gone, where it cannot read the nolint comments that waive them.
export GOLANGCI_LINT_CACHE := $(CACHE)/golangci-lint/cache$(CURDIR)

.PHONY: build test lint torture bench dist servers

build:
	CGO_ENABLED=0 go build ./cmd/doorlist

servers:
	@scripts/install-servers.sh

# Tests, the programs that they build, vet and lint all compile for the race detector, and so share one build of
# the dependencies. It is quicker with no tables for a debugger.
RACE = GOFLAGS="$$(go env GOFLAGS) -race -gcflags=all=-dwarf=false -ldflags=-w"
# The longest go first, so that none is left to run alone at the end.
LONGEST := ./mysql ./postgres ./fleet

# The torture test runs alone: on starved processors its guards would never catch up.
# The last runs cover what the race detector rules out: counts of allocations, and the filters' pure-Go twin.
test: servers
	$(RACE) go test -vet=off -skip TestTorture $(LONGEST) ./...
	$(RACE) go test -vet=off -run TestTorture ./internal/testing/torture
	$(RACE) go -C gorm test -vet=off ./...
	$(RACE) go -C examples/web test -vet=off ./...
	go test -vet=off -run Alloc . ./bloom/... ./internal/app/resp/alloctest
	go test -vet=off -tags purego ./bloom

lint:
	@scripts/install-servers.sh --lint
	@unformatted=$$(gofmt -l .) && [ -z "$$unformatted" ] || { echo "gofmt: $$unformatted"; exit 1; }
	@set -e; export $(RACE) GOGC=400; for module in $(MODULES); do \
		echo "vet and lint $$module"; \
		(cd $$module && go vet ./... && $(CACHE)/golangci-lint/bin/golangci-lint run ./...); \
	done

# The test of memory needs a binary with no race detector, which is too long a build for every run of the tests.
torture: servers
	go test ./internal/app/cli -run TestMemory
	go test ./internal/testing/torture -v -timeout 90m -long

# QUICK=1 uses the small sizes. ARGS go to each benchmark, as in ARGS='-run flood'.
bench: servers
	@set -e; for area in $(BENCHMARKS); do go -C bench run ./$$area $(if $(QUICK),-quick) $(ARGS); done

dist:
	scripts/dist.sh
