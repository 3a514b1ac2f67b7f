# Servers and tools are fetched on first use into $TAILRACE_CACHE, which
# defaults to ~/.cache/tailrace. See scripts/.

export CGO_ENABLED := 0
# The same flags for tests and packages let them share what is compiled.
export GOFLAGS += -trimpath
# Cached findings name their checkout's files, and lose their nolint comments once that is gone.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache

SOURCE ?= mysql
SINK ?= sqlite
KILLS ?= 1000
TIME ?= 1h
SOURCES ?= mysql-5.7 mysql-8.0 mysql-8.4 mysql-9.6 mariadb-10.11 mariadb-11.8 postgres-14 postgres-15 postgres-16 postgres-17 postgres-18
CASES ?= .
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
ONLY ?= .
ROWS ?= 2000000
RUNS ?= 3
CRASHES ?= 100000
FIRST ?= 0

.PHONY: build dist demo servers test test-upgrade interop test-ship test-long test-matrix sim sim-mutants chaos bench bench-build lint fuzz clean

# The static binary.
build:
	go build -o bin/tailrace ./cmd/tailrace

# Archives, .deb packages and their checksums, in dist/. VERSION names the release.
dist:
	scripts/dist dist $(PLATFORMS)

# Copy a small shop, kill the job, resume it through schema changes and compare. SOURCE is mysql or postgres, and SINK is sqlite or clickhouse.
# Not "go run", which would return at Ctrl-C before the demo had cleaned up.
demo: build
	@scripts/get-servers $(if $(filter mysql,$(SOURCE)),'mysql --any-version') $(filter postgres,$(SOURCE)) $(filter clickhouse,$(SINK))
	@go build -o bin/demo ./test/demo
	@bin/demo -binary bin/tailrace -source $(SOURCE) -sink $(SINK)

servers:
	@scripts/get-servers mysql clickhouse postgres

# Unit, simulated and end-to-end tests, with a line for each as it ends. "go test -short ./..." runs those that need no server.
# TAGS=system adds those that need chromium and pt-online-schema-change on PATH, Debian's packages of MariaDB and PgBouncer, and pip.
# Go's test cache can't see the servers or the binary under test, hence -count=1.
# Many tests wait for a timeout of the product's, so more run at once than there may be cores.
test: servers
	run=$$(scripts/get-gotestsum) && "$$run" --format testname --format-hide-empty-pkg -- -count=1 -parallel 4 -timeout 45m -tags '$(TAGS)' ./...

# Today's binary takes over from each release, and offers all that the release did. Needs the git history.
test-upgrade: servers
	go test -count=1 -parallel 4 -timeout 20m -tags upgrade ./test/upgrade

# The tests of Kafka again, on Apache Kafka, and the comparison with Debezium. Needs a JDK and Maven.
interop:
	@scripts/get-mysql
	@scripts/get-postgres
	@scripts/get-jars kafka
	@scripts/get-jars debezium
	@scripts/get-jars avro
	@scripts/get-registry
	TAILRACE_KAFKA=apache go test -count=1 -timeout 20m -tags interop ./test/interop
	TAILRACE_KAFKA=apache go test -count=1 -parallel 4 -timeout 20m ./test/e2e -run '^TestKafka|^TestChangelog.*/kafka'

# Install from an archive, a .deb and a git URL, and apply the Kubernetes manifests. Needs Linux and dpkg-deb.
test-ship:
	@scripts/get-mysql
	@scripts/get-clickhouse
	@scripts/get-kubernetes
	go test -count=1 -timeout 30m -tags ship ./test/ship

# Long campaigns: the tests named Long behind the build tag "long".
test-long: servers
	go test -count=1 -timeout 4h -tags long ./test/e2e ./test/faults -run Long -v

# The cases, with each of SOURCES as the source. CASES narrows them, as in CASES=ddl-/live.
test-matrix: servers
	@failed=; for source in $(SOURCES); do \
		case $$source in \
		postgres-*) TAILRACE_POSTGRES=$${source#*-} go test -count=1 -parallel 4 -timeout 2h -tags matrix ./test/e2e ./internal/source -run '^TestContract$$/postgres|^Test.*(Postgres|Slot|Publi)/$(CASES)' -v;; \
		*) TAILRACE_SOURCE=$$source go test -count=1 -timeout 2h -tags matrix ./test/e2e -run 'TestMatrix/$(CASES)' -v;; \
		esac || failed="$$failed $$source"; \
	done; [ -z "$$failed" ] || { echo "failed on:$$failed"; exit 1; }

# The simulation, until CRASHES crashes, from the seed FIRST on. SEED runs one scenario, and prints its trace.
sim:
	go test -count=1 -timeout 0 ./test/sim -run TestSimulation -v -crashes $(CRASHES) -first $(FIRST) $(if $(SEED),-seed $(SEED))

# The simulation without one safeguard at a time. It must fail each time.
sim-mutants:
	go test -count=1 -timeout 0 -tags crashpoints ./test/sim -run TestMutants -v -crashes $(CRASHES)

# The campaign of docs/guarantees.md on a SOURCE, until KILLS kills or for TIME. SEED repeats one.
chaos: servers
	TAILRACE_CHAOS_SOURCE=$(SOURCE) TAILRACE_CHAOS_KILLS=$(KILLS) TAILRACE_CHAOS_TIME=$(TIME) TAILRACE_SEED=$(SEED) go test -count=1 -timeout 0 ./test/faults -run TestChaos -v

# The benchmark of docs/performance.md. ONLY narrows it, as in ONLY=orders/snapshot. Needs a JDK, Maven and sysbench.
bench: build bench-build
	bin/bench -only '$(ONLY)' -rows $(ROWS) -runs $(RUNS)

bench-build:
	go build -o bin/bench ./test/bench
	go build -C test/bench/gomysql -o ../../../bin/gomysql .

# internal/crash alone has code that a tag leaves out.
lint:
	@unformatted=$$(gofmt -l .) && [ -z "$$unformatted" ] || { echo "run gofmt -w on:" $$unformatted; exit 1; }
	go vet ./internal/crash
	go vet -C test/bench/gomysql .
	go vet -tags crashpoints,interop,long,matrix,ship,system,upgrade ./...
	lint=$$(scripts/get-golangci-lint) && "$$lint" run ./internal/crash && (cd test/bench/gomysql && "$$lint" run) && \
		"$$lint" run --build-tags crashpoints,interop,long,matrix,ship,system,upgrade

# Each fuzz target, for FUZZTIME: a count such as 50000x, or a duration.
fuzz:
	scripts/fuzz $(FUZZTIME)

clean:
	rm -rf bin dist
