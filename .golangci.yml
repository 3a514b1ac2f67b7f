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
        source:
          list-mode: lax
          files: ["**/internal/source/**", "!$test"]
          deny:
            - pkg: github.com/tailrace-cdc/tailrace/
              desc: a source knows only the shared vocabulary
          allow:
            - github.com/tailrace-cdc/tailrace/internal/change
            - github.com/tailrace-cdc/tailrace/internal/crash
            - github.com/tailrace-cdc/tailrace/internal/mysqlerror
            - github.com/tailrace-cdc/tailrace/internal/source
            - github.com/tailrace-cdc/tailrace/internal/spill
        backfill:
          list-mode: lax
          files: ["**/internal/backfill/**", "!$test"]
          deny:
            - pkg: github.com/tailrace-cdc/tailrace/
              desc: backfill is state alone, and does no I/O
          allow:
            - github.com/tailrace-cdc/tailrace/internal/backfill
            - github.com/tailrace-cdc/tailrace/internal/change
            - github.com/tailrace-cdc/tailrace/internal/crash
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
            - github.com/tailrace-cdc/tailrace/internal/mysqlerror
            - github.com/tailrace-cdc/tailrace/internal/sink
        engine:
          list-mode: lax
          files: ["**/internal/engine/**", "!$test"]
          deny:
            - pkg: github.com/tailrace-cdc/tailrace/
              desc: the engine knows no source or sink by name
          allow:
            - github.com/tailrace-cdc/tailrace/internal/backfill
            - github.com/tailrace-cdc/tailrace/internal/change
            - github.com/tailrace-cdc/tailrace/internal/crash
            - github.com/tailrace-cdc/tailrace/internal/engine
            - github.com/tailrace-cdc/tailrace/internal/job
            - github.com/tailrace-cdc/tailrace/internal/sink$
            - github.com/tailrace-cdc/tailrace/internal/source$
            - github.com/tailrace-cdc/tailrace/internal/spill
            - github.com/tailrace-cdc/tailrace/internal/transform
        views:
          list-mode: lax
          files: ["**/internal/console/**", "**/internal/web/**", "!$test"]
          deny:
            - pkg: github.com/tailrace-cdc/tailrace/
              desc: a view of a job knows only what the engine reports
          allow:
            - github.com/tailrace-cdc/tailrace/internal/backfill
            - github.com/tailrace-cdc/tailrace/internal/change
            - github.com/tailrace-cdc/tailrace/internal/engine
        verify:
          list-mode: lax
          files: ["**/internal/verify/**", "!$test"]
          deny:
            - pkg: github.com/tailrace-cdc/tailrace/
              desc: like the engine, the comparison knows no source or sink by name
          allow:
            - github.com/tailrace-cdc/tailrace/internal/backfill
            - github.com/tailrace-cdc/tailrace/internal/change
            - github.com/tailrace-cdc/tailrace/internal/engine
            - github.com/tailrace-cdc/tailrace/internal/job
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
