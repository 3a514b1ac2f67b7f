# Example alerts. They assume that Prometheus scrapes tailrace under job="tailrace".
# job_name is tailrace's own name for a job, which a process shares with its standbys.
groups:
  - name: tailrace
    rules:
      - alert: TailraceDown
        expr: up{job="tailrace"} == 0 or absent(up{job="tailrace"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "tailrace at {{ $labels.instance }} doesn't answer. The end of its log gives cause and cure."

      - alert: TailraceNotRunning
        expr: max by (job_name) (tailrace_phase{phase="running"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Every process of {{ $labels.job_name }} is stuck, retrying or waiting. See its log."

      - alert: TailraceLagging
        expr: tailrace_lag_seconds > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job_name }} is {{ $value | humanizeDuration }} behind. It must catch up before the source gives up its log."

            - alert: TailraceLogNearlyPurged
        expr: tailrace_needed_log_purge_seconds < tailrace_needed_log_age_seconds
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The source may purge a binlog that {{ $labels.job_name }} needs in {{ $value | humanizeDuration }}. tailrace status says what holds the job back."

      - alert: TailraceWaiting
        expr: tailrace_waiting_seconds > 300
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} has been waiting for {{ $value | humanizeDuration }}. tailrace status says for what, and who holds it."

      # Only a process that runs reports its slot, so keep TailraceDown too.
      - alert: TailraceSlotHoldsWAL
        expr: tailrace_slot_held_bytes > 10 * 2^30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The slot {{ $labels.slot }} holds {{ $value | humanize1024 }}B of WAL. The job is behind, or a transaction at the source is long open."

      - alert: TailraceSlotNearlyLost
        expr: tailrace_slot_safe_bytes < tailrace_slot_held_bytes / 4
        labels: {severity: critical}
        annotations:
          summary: "The source gives up the slot {{ $labels.slot }} after {{ $value | humanize1024 }}B more of WAL. Raise max_slot_wal_keep_size, or every table is copied again."

      - alert: TailraceTableParked
        expr: tailrace_tables{state="parked"} > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job_name }} has parked {{ $value }} of its tables. tailrace status says which and why; mend that, then resync."

      - alert: TailraceTableMayBeWrong
        expr: tailrace_table_warning > 0
        labels: {severity: warning}
        annotations:
          summary: "The copy of {{ $labels.table }} may be wrong. tailrace status says why; verify or resync it."

      # Also catches what has no rule of its own, such as a backfill that gets no further.
      - alert: TailraceUnhealthy
        expr: max by (job_name) (tailrace_healthy) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} is not healthy. tailrace status lists the problems."

      - alert: TailraceRetryingOften
        expr: increase(tailrace_retries_total[30m]) > 10
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} keeps losing its source or sink. See its log."

      # The series starts above zero, which increase() alone would miss.
      - alert: TailraceValuesAdjusted
        expr: >-
          increase(tailrace_adjusted_values_total[1h]) > 0
          or (tailrace_adjusted_values_total unless tailrace_adjusted_values_total offset 1h)
        labels: {severity: info}
        annotations:
          summary: "Values of {{ $labels.table }}.{{ $labels.column }} are changed to fit. sink.columns-as-text keeps them exact."
