# The learner's totals move between workers, so they are read as delta(max(...)), never with sum or rate.
groups:
  - name: swing-pipeline
    rules:
      - alert: SwingNoLearner
        expr: absent(swing_learner_commit_timestamp_seconds{job="swing"})
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No worker is the learner, so totals and the model stand still.
          runbook: docs/runbook.md#swingnolearner

      - alert: SwingWorkerStuck
        expr: max by (job, instance) (swing_worker_healthy) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A worker runs but makes no progress.
          runbook: docs/runbook.md#swingworkerstuck

      - alert: SwingFallingBehind
        expr: |
          max by (job) (swing_worker_delay_seconds) > 300
          unless max by (job) (swing_worker_waiting_for_clicks) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Impressions wait more than five minutes beyond their window.
          runbook: docs/runbook.md#swingfallingbehind

      - alert: SwingRecordsExpired
        expr: |
          sum by (job) (increase(swing_worker_expired_offsets_total[1h])) > 0
          or sum by (job) (swing_worker_expired_offsets_total unless swing_worker_expired_offsets_total offset 1h) > 0
        labels: {severity: critical}
        annotations:
          summary: Kafka deleted records before they were read.
          runbook: docs/runbook.md#swingrecordsexpired

      - alert: SwingClicksStopped
        expr: |
          max by (job) (swing_worker_waiting_for_clicks) == 1
          or max by (job) (swing_learning_paused) == 1
          or (max by (job) (swing_clicks_total) == 0 and max by (job) (swing_requests_total) > 10000)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Impressions flow, but clicks have stopped or collapsed.
          runbook: docs/runbook.md#swingclicksstopped

      # One unjoined click to nine joined is a join rate of 90%.
      - alert: SwingJoinRateFell
        expr: |
          (
            sum by (job) (delta(max by (job, reason) (
              swing_rejected_records_total{reason=~"click_without_impression|click_on_unshown_ad|click_after_window"}
            )[15m:30s])) > 20
          ) > delta(max by (job) (swing_clicks_total)[15m:30s]) / 9
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Fewer than 90% of clicks join their impression.
          runbook: docs/runbook.md#swingjoinratefell

      - alert: SwingRejectsRising
        expr: |
          (
            sum by (job) (delta(max by (job, reason) (
              swing_rejected_records_total{reason!~"ignored|duplicate_.*|click_.*"}
            )[15m:30s])) > 20
          ) > 0.01 * sum by (job) (delta(max by (job, type) (swing_used_records_total)[15m:30s]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than one record is unreadable or conflicting for every 100 used.
          runbook: docs/runbook.md#swingrejectsrising

  - name: swing-model
    interval: 1m
    rules:
      - alert: SwingStaleModel
        expr: |
          (
            time() - max by (job) (swing_model_trained_timestamp_seconds) > 7200
            and delta(max by (job) (swing_requests_total)[1h:1m]) > 5000
            unless max by (job) (swing_model_pinned) == 1
          )
          or max by (job) (swing_serving_state{state="stale"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Traffic flows but the model is over two hours old, or a server has given up on its model.
          runbook: docs/runbook.md#swingstalemodel

      - alert: SwingCalibrationOff
        expr: |
          abs(ln(
            delta(max by (job, model) (swing_model_predicted_clicks_total)[1h:1m])
            / (delta(max by (job, model) (swing_model_clicked_requests_total)[1h:1m]) > 500)
          )) > 0.223  # ln(1.25)
          and on (job, model) swing_gate_model_info
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over the last hour, predicted clicks are under 0.8 or over 1.25 times those observed.
          runbook: docs/runbook.md#swingcalibrationoff

      - alert: SwingRevenueUnderBudget
        expr: |
          (
            delta(max by (job) (swing_shadow_revenue_total{policy="gate"})[6h:1m])
            / delta(max by (job) (swing_shadow_revenue_total{policy="always"})[6h:1m])
            < max by (job) (swing_gate_objective{objective="keep_revenue"}) - 0.02
            and delta(max by (job) (swing_shadow_clicks_total{policy="always"})[6h:1m]) > 5000
          ) or (
            1 + max by (job) (swing_live_lift_ratio{figure="revenue_per_user", bound="high"})
            < max by (job) (swing_gate_objective{objective="keep_revenue"}) - 0.01
          )
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: The gate keeps less revenue than its budget allows.
          runbook: docs/runbook.md#swingrevenueunderbudget

      - alert: SwingSampleRatioMismatch
        expr: max by (job) (swing_live_sample_ratio_p_value) < 0.001
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The holdout does not have its share of users, so live figures cannot be trusted.
          runbook: docs/runbook.md#swingsampleratiomismatch
