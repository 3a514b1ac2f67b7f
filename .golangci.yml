version: "2"

run:
  timeout: 15m
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign

  settings:
    nolintlint:
      require-explanation: true
      require-specific: true

    # The directions in which packages may depend on each other. Tests are exempt.
    depguard:
      rules:
        change:
          list-mode: lax
          files: ["**/internal/change/**", "!$test"]
          deny:
            - pkg: github.com/tailrace-cdc/tailrace/
              desc: the shared vocabulary depends on nothing of ours
          allow:
            - github.com/tailrace-cdc/tailrace/internal/crash
        crash:
          list-mode: lax
          files: ["**/internal/crash/**", "!$test"]
          deny:
            - pkg: github.com/tailrace-cdc/tailrace/
              desc: every package may import crash, so it imports none
          allow:
            - github.com/tailrace-cdc/tailrace/internal/crash
        job:
          list-mode: lax
          files: ["**/internal/job/**", "!$test"]
          deny:
            - pkg: github.com/tailrace-cdc/tailrace/
              desc: a job is described without knowing how it runs
          allow:
            - github.com/tailrace-cdc/tailrace/internal/change
            - github.com/tailrace-cdc/tailrace/internal/crash
            - github.com/tailrace-cdc/tailrace/internal/job
            - github.com/tailrace-cdc/tailrace/internal/kafkaoptions
        source:
          list-mode: lax
          files: ["**/internal/source/**", "!$test"]
          deny:
            - pkg: github.com/tailrace-cdc/tailrace/
              desc: a source knows only the shared vocabulary
          allow:
            - github.com/tailrace-cdc/tailrace/internal/change
            - github.com/tailrace-cdc/tailrace/internal/crash
            - github.com/tailrace-cdc/tailrace/internal/holders
            - github.com/tailrace-cdc/tailrace/internal/mysqlerror
            - github.com/tailrace-cdc/tailrace/internal/sched
            - github.com/tailrace-cdc/tailrace/internal/source
            - github.com/tailrace-cdc/tailrace/internal/spill
        catalog:
          list-mode: lax
          files: ["**/internal/catalog/**", "**/internal/cascade/**", "**/internal/checkpoint/**", "!$test"]
          deny:
            - pkg: github.com/tailrace-cdc/tailrace/
              desc: the catalog and its stored form do no I/O of their own
          allow:
            - github.com/tailrace-cdc/tailrace/internal/cascade
            - github.com/tailrace-cdc/tailrace/internal/catalog
            - github.com/tailrace-cdc/tailrace/internal/change
            - github.com/tailrace-cdc/tailrace/internal/crash
        backfill:
          list-mode: lax
          files: ["**/internal/backfill/**", "!$test"]
          deny:
            - pkg: github.com/tailrace-cdc/tailrace/
              desc: reads know neither the loop nor the sink
          allow:
            - github.com/tailrace-cdc/tailrace/internal/catalog
            - github.com/tailrace-cdc/tailrace/internal/change
            - github.com/tailrace-cdc/tailrace/internal/crash
            - github.com/tailrace-cdc/tailrace/internal/sched
            - github.com/tailrace-cdc/tailrace/internal/spill
            - github.com/tailrace-cdc/tailrace/internal/transform
        transform:
          list-mode: lax
          files: ["**/internal/transform/**", "!$test"]
          deny:
            - pkg: github.com/tailrace-cdc/tailrace/
              desc: a transform is batch in, batch out
          allow:
            - github.com/tailrace-cdc/tailrace/internal/change
            - github.com/tailrace-cdc/tailrace/internal/crash
            - github.com/tailrace-cdc/tailrace/internal/transform
        sink:
          list-mode: lax
          files: ["**/internal/sink/**", "!$test"]
          deny:
            - pkg: github.com/tailrace-cdc/tailrace/
              desc: a sink knows only the shared vocabulary
          allow:
            - github.com/tailrace-cdc/tailrace/internal/change
            - github.com/tailrace-cdc/tailrace/internal/crash
            - github.com/tailrace-cdc/tailrace/internal/kafkaoptions
            - github.com/tailrace-cdc/tailrace/internal/holders
            - github.com/tailrace-cdc/tailrace/internal/mysqlerror
            - github.com/tailrace-cdc/tailrace/internal/sink
            - github.com/tailrace-cdc/tailrace/internal/spill
        pipeline:
          list-mode: lax
          files: ["**/internal/pipeline/**", "**/internal/preflight/**", "**/internal/admin/**", "!$test"]
          deny:
            - pkg: github.com/tailrace-cdc/tailrace/
              desc: commands need no engine, and know no source or sink by name
          allow:
            - github.com/tailrace-cdc/tailrace/internal/crash
            - github.com/tailrace-cdc/tailrace/internal/catalog
            - github.com/tailrace-cdc/tailrace/internal/change
            - github.com/tailrace-cdc/tailrace/internal/checkpoint
            - github.com/tailrace-cdc/tailrace/internal/job$
            - github.com/tailrace-cdc/tailrace/internal/pipeline
            - github.com/tailrace-cdc/tailrace/internal/preflight
            - github.com/tailrace-cdc/tailrace/internal/sched
            - github.com/tailrace-cdc/tailrace/internal/status
            - github.com/tailrace-cdc/tailrace/internal/transform
        engine:
          list-mode: lax
          files: ["**/internal/engine/**", "**/internal/handover/**", "**/internal/supervisor/**", "!$test"]
          deny:
            - pkg: github.com/tailrace-cdc/tailrace/
              desc: the engine knows no source or sink by name
          allow:
            - github.com/tailrace-cdc/tailrace/internal/backfill
            - github.com/tailrace-cdc/tailrace/internal/cascade
            - github.com/tailrace-cdc/tailrace/internal/catalog
            - github.com/tailrace-cdc/tailrace/internal/change
            - github.com/tailrace-cdc/tailrace/internal/checkpoint
            - github.com/tailrace-cdc/tailrace/internal/crash
            - github.com/tailrace-cdc/tailrace/internal/engine
            - github.com/tailrace-cdc/tailrace/internal/handover
            - github.com/tailrace-cdc/tailrace/internal/job$
            - github.com/tailrace-cdc/tailrace/internal/pipeline
            - github.com/tailrace-cdc/tailrace/internal/preflight
            - github.com/tailrace-cdc/tailrace/internal/sched
            - github.com/tailrace-cdc/tailrace/internal/status
            - github.com/tailrace-cdc/tailrace/internal/transform$
        merge:
          list-mode: lax
          files: ["**/internal/merge/**", "!$test"]
          deny:
            - pkg: github.com/tailrace-cdc/tailrace/
              desc: merging works through the contract of any sink
          allow:
            - github.com/tailrace-cdc/tailrace/internal/change
            - github.com/tailrace-cdc/tailrace/internal/checkpoint
            - github.com/tailrace-cdc/tailrace/internal/crash
        views:
          list-mode: lax
          files: ["**/internal/console/**", "**/internal/web/**", "**/internal/status/**", "!$test"]
          deny:
            - pkg: github.com/tailrace-cdc/tailrace/
              desc: a view of a job knows only its status
          allow:
            - github.com/tailrace-cdc/tailrace/internal/catalog
            - github.com/tailrace-cdc/tailrace/internal/change
            - github.com/tailrace-cdc/tailrace/internal/checkpoint
            - github.com/tailrace-cdc/tailrace/internal/status
        verify:
          list-mode: lax
          files: ["**/internal/verify/**", "!$test"]
          deny:
            - pkg: github.com/tailrace-cdc/tailrace/
              desc: like the engine, the comparison knows no source or sink by name
          allow:
            - github.com/tailrace-cdc/tailrace/internal/admin
            - github.com/tailrace-cdc/tailrace/internal/backfill
            - github.com/tailrace-cdc/tailrace/internal/catalog
            - github.com/tailrace-cdc/tailrace/internal/change
            - github.com/tailrace-cdc/tailrace/internal/checkpoint
            - github.com/tailrace-cdc/tailrace/internal/job$
            - github.com/tailrace-cdc/tailrace/internal/pipeline
            - github.com/tailrace-cdc/tailrace/internal/spill
            - github.com/tailrace-cdc/tailrace/internal/transform
        product:
          list-mode: lax
          files: ["**/cmd/**", "**/internal/cli/**", "!$test"]
          deny:
            - pkg: github.com/tailrace-cdc/tailrace/internal/testenv
              desc: the binary holds nothing that is for tests
            - pkg: github.com/tailrace-cdc/tailrace/test
              desc: the binary holds nothing that is for tests
        judge:
          list-mode: lax
          files: ["**/test/judge/**", "!$test"]
          deny:
            - pkg: github.com/tailrace-cdc/tailrace/
              desc: the judge shares no code with what it judges

  exclusions:
    presets:
      # Unchecked errors from Close, Flush, printing and os.Remove.
      - std-error-handling

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
