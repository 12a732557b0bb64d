# Prometheus rules for the console's /metrics; see docs/monitoring.md. Every console replica gives the
# same figures, hence each `max by`.
groups:
  - name: tidegate
    rules:
      - alert: StreamJobLate
        expr: >-
          max by (cluster, target) (tidegate_job_lag_seconds)
          > max by (cluster, target) (tidegate_job_lag_objective_seconds)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.target }} is {{ $value | humanizeDuration }} behind"
          description: Its page in the console, or `tidegate explain`, gives the cause.

      - alert: StreamJobCheckpointsFailing
        expr: max by (cluster, target) (tidegate_job_fault{fault="failing checkpoints"}) == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The checkpoints of {{ $labels.target }} fail"
          description: "`tidegate explain` has the evidence, and what to do."

      - alert: StreamJobCheckpointsSlow
        expr: max by (cluster, target) (tidegate_job_fault{fault="slow checkpoints"}) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The checkpoints of {{ $labels.target }} are slow"
          description: "`tidegate explain` has the evidence, and what to do."

      - alert: StreamJobWatermarkStalled
        expr: max by (cluster, target) (tidegate_job_fault{fault="stalled watermark"}) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The watermark of {{ $labels.target }} has stalled"
          description: "`tidegate explain` has the evidence, and what to do."

      - alert: StreamJobCrashLoop
        expr: max by (cluster, target) (tidegate_job_fault{fault="crash loop"}) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.target }} keeps failing"
          description: "`tidegate explain` has the evidence, and what to do."

      - alert: StreamJobPartitionStuck
        expr: max by (cluster, target) (tidegate_job_fault{fault="stuck partition"}) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.target }} does not read one of its partitions"
          description: "`tidegate explain` has the evidence, and what to do."

      - alert: StreamJobUnmeasured
        expr: >-
          max by (cluster, target) (tidegate_job_unmeasured) == 1
          unless on (cluster, target) tidegate_job_state{state="batch job"}
          unless on (cluster) tidegate_cluster_up == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.target }} has no steady metrics, so nothing is changed"

      - alert: TidegateChangeWentWrong
        expr: >-
          time() - max by (cluster, target, stage)
          (tidegate_last_change_timestamp_seconds{stage=~"failed|rolled back"}) < 900
        labels: { severity: warning }
        annotations:
          summary: "A change to {{ $labels.target }} ended as {{ $labels.stage }}"

      - alert: TidegateAwaitsApproval
        expr: max by (cluster, target) (tidegate_change_awaits_approval) == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "A change to {{ $labels.target }} waits for approval"

      - alert: TidegateCannotReadCluster
        expr: max by (cluster) (tidegate_cluster_up) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.cluster }} cannot be read"

      - alert: TidegateServiceDown
        expr: max by (service) (tidegate_service_replicas) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No {{ $labels.service }} is running"

      - alert: TidegateSilent
        expr: absent(tidegate_service_replicas)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The console or its bus does not answer
