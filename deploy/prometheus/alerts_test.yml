# For `promtool test rules`. Every alert has a case in which it fires and a near miss in which it stays quiet.
# A series has one value a minute: `0+60x30` starts at 0 and grows by 60, 30 times; `_x20` is 20 minutes of nothing.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: the learner is gone
    interval: 1m
    input_series:
      - {series: 'swing_learner_commit_timestamp_seconds{job="swing", instance="a"}', values: 1x10 stale}
    alert_rule_test:
      - eval_time: 15m
        alertname: SwingNoLearner
        exp_alerts:
          - exp_labels: {job: swing, severity: critical}
            exp_annotations:
              summary: No worker is the learner, so totals and the model stand still.
              runbook: docs/runbook.md#swingnolearner

  - name: the learner moves within two minutes
    interval: 1m
    input_series:
      - {series: 'swing_learner_commit_timestamp_seconds{job="swing", instance="a"}', values: 1x10 stale}
      - {series: 'swing_learner_commit_timestamp_seconds{job="swing", instance="b"}', values: _x13 1x10}
    alert_rule_test:
      - {eval_time: 12m, alertname: SwingNoLearner, exp_alerts: []}
      - {eval_time: 13m, alertname: SwingNoLearner, exp_alerts: []}
      - {eval_time: 15m, alertname: SwingNoLearner, exp_alerts: []}

  - name: one worker makes no progress
    interval: 1m
    input_series:
      - {series: 'swing_worker_healthy{job="swing", instance="a"}', values: 1x4 0x10}
      - {series: 'swing_worker_healthy{job="swing", instance="b"}', values: 1x15}
    alert_rule_test:
      - eval_time: 12m
        alertname: SwingWorkerStuck
        exp_alerts:
          - exp_labels: {job: swing, instance: a, severity: warning}
            exp_annotations:
              summary: A worker runs but makes no progress.
              runbook: docs/runbook.md#swingworkerstuck

  - name: a worker retries for three minutes
    interval: 1m
    input_series:
      - {series: 'swing_worker_healthy{job="swing", instance="a"}', values: 1x4 0x2 1x10}
    alert_rule_test:
      - {eval_time: 7m, alertname: SwingWorkerStuck, exp_alerts: []}
      - {eval_time: 12m, alertname: SwingWorkerStuck, exp_alerts: []}

  - name: one worker's delay climbs
    interval: 1m
    input_series:
      - {series: 'swing_worker_delay_seconds{job="swing", instance="a"}', values: 0+50x20}
      - {series: 'swing_worker_delay_seconds{job="swing", instance="b"}', values: 0x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: SwingFallingBehind
        exp_alerts:
          - exp_labels: {job: swing, severity: warning}
            exp_annotations:
              summary: Impressions wait more than five minutes beyond their window.
              runbook: docs/runbook.md#swingfallingbehind

  - name: a backlog clears
    interval: 1m
    input_series:
      - {series: 'swing_worker_delay_seconds{job="swing", instance="a"}', values: 900-100x9 0x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: SwingFallingBehind, exp_alerts: []}
      - {eval_time: 20m, alertname: SwingFallingBehind, exp_alerts: []}

  - name: the delay is a wait for clicks
    interval: 1m
    input_series:
      - {series: 'swing_worker_delay_seconds{job="swing", instance="a"}', values: 0+60x20}
      - {series: 'swing_worker_waiting_for_clicks{job="swing", instance="a"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: SwingFallingBehind, exp_alerts: []}

  - name: offsets expire under a running worker
    interval: 1m
    input_series:
      - {series: 'swing_worker_expired_offsets_total{job="swing", instance="a"}', values: 0x70 500x10}
    alert_rule_test:
      - eval_time: 75m
        alertname: SwingRecordsExpired
        exp_alerts: &SwingRecordsExpired
          - exp_labels: {job: swing, severity: critical}
            exp_annotations:
              summary: Kafka deleted records before they were read.
              runbook: docs/runbook.md#swingrecordsexpired

  - name: a worker starts and finds offsets expired
    interval: 1m
    input_series:
      - {series: 'swing_worker_expired_offsets_total{job="swing", instance="a"}', values: 500x10}
    alert_rule_test:
      - {eval_time: 2m, alertname: SwingRecordsExpired, exp_alerts: *SwingRecordsExpired}

  - name: the loss was over an hour ago
    interval: 1m
    input_series:
      - {series: 'swing_worker_expired_offsets_total{job="swing", instance="a"}', values: 0x5 500x80}
    alert_rule_test:
      - {eval_time: 80m, alertname: SwingRecordsExpired, exp_alerts: []}

  - name: joiners wait for clicks
    interval: 1m
    input_series:
      - {series: 'swing_worker_waiting_for_clicks{job="swing", instance="a"}', values: 0x4 1x10}
    alert_rule_test:
      - eval_time: 12m
        alertname: SwingClicksStopped
        exp_alerts: &SwingClicksStopped
          - exp_labels: {job: swing, severity: critical}
            exp_annotations:
              summary: Impressions flow, but clicks have stopped or collapsed.
              runbook: docs/runbook.md#swingclicksstopped

  - name: the learner pauses
    interval: 1m
    input_series:
      - {series: 'swing_learning_paused{job="swing", instance="a"}', values: 0x4 1x10}
    alert_rule_test:
      - {eval_time: 12m, alertname: SwingClicksStopped, exp_alerts: *SwingClicksStopped}

  - name: no click ever joined
    interval: 1m
    input_series:
      - {series: 'swing_clicks_total{job="swing", instance="a"}', values: 0x20}
      - {series: 'swing_requests_total{job="swing", instance="a"}', values: 0+1000x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: SwingClicksStopped, exp_alerts: *SwingClicksStopped}

  - name: clicks pause for two minutes
    interval: 1m
    input_series:
      - {series: 'swing_worker_waiting_for_clicks{job="swing", instance="a"}', values: 0x4 1 1 0x15}
      - {series: 'swing_learning_paused{job="swing", instance="a"}', values: 0x20}
      - {series: 'swing_clicks_total{job="swing", instance="a"}', values: 0+5x20}
      - {series: 'swing_requests_total{job="swing", instance="a"}', values: 0+1000x20}
    alert_rule_test:
      - {eval_time: 6m, alertname: SwingClicksStopped, exp_alerts: []}
      - {eval_time: 20m, alertname: SwingClicksStopped, exp_alerts: []}

  - name: a fifth of clicks miss, while the learner moves
    interval: 1m
    input_series:
      - {series: 'swing_clicks_total{job="swing", instance="a"}', values: 0+80x20 stale}
      - {series: 'swing_clicks_total{job="swing", instance="b"}', values: _x21 1680+80x10}
      - {series: 'swing_rejected_records_total{job="swing", instance="a", reason="click_without_impression"}', values: 0+20x20 stale}
      - {series: 'swing_rejected_records_total{job="swing", instance="b", reason="click_without_impression"}', values: _x21 420+20x10}
    alert_rule_test:
      - eval_time: 25m
        alertname: SwingJoinRateFell
        exp_alerts:
          - exp_labels: {job: swing, severity: critical}
            exp_annotations:
              summary: Fewer than 90% of clicks join their impression.
              runbook: docs/runbook.md#swingjoinratefell

  - name: 5% miss, repeats are many, and a late impression corrects a large total downwards
    interval: 1m
    input_series:
      - {series: 'swing_clicks_total{job="swing", instance="a"}', values: 0+95x30}
      - {series: 'swing_rejected_records_total{job="swing", instance="a", reason="click_without_impression"}', values: 90000+5x12 90050+5x18}
      - {series: 'swing_rejected_records_total{job="swing", instance="a", reason="duplicate_click"}', values: 0+90x30}
    alert_rule_test:
      - {eval_time: 25m, alertname: SwingJoinRateFell, exp_alerts: []}
      - {eval_time: 30m, alertname: SwingJoinRateFell, exp_alerts: []}

  - name: 2% of records are unreadable
    interval: 1m
    input_series:
      - {series: 'swing_used_records_total{job="swing", instance="a", type="impression"}', values: 0+1000x30}
      - {series: 'swing_rejected_records_total{job="swing", instance="a", reason="missing_field"}', values: 0+20x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: SwingRejectsRising
        exp_alerts:
          - exp_labels: {job: swing, severity: warning}
            exp_annotations:
              summary: More than one record is unreadable or conflicting for every 100 used.
              runbook: docs/runbook.md#swingrejectsrising

  - name: few are unreadable, and two workers report the same total for a while
    interval: 1m
    input_series:
      - {series: 'swing_used_records_total{job="swing", instance="a", type="impression"}', values: 0+1000x30}
      - {series: 'swing_rejected_records_total{job="swing", instance="a", reason="missing_field"}', values: 9000+5x30}
      - {series: 'swing_rejected_records_total{job="swing", instance="b", reason="missing_field"}', values: _x14 9070x16}
      - {series: 'swing_rejected_records_total{job="swing", instance="a", reason="ignored"}', values: 0+500x30}
    alert_rule_test:
      - {eval_time: 25m, alertname: SwingRejectsRising, exp_alerts: []}
      - {eval_time: 30m, alertname: SwingRejectsRising, exp_alerts: []}

  - name: traffic flows and the model stands still
    interval: 1m
    input_series:
      - {series: 'swing_model_trained_timestamp_seconds{job="swing", instance="a"}', values: 1x140}
      - {series: 'swing_requests_total{job="swing", instance="a"}', values: 0+1000x140}
    alert_rule_test:
      - eval_time: 140m
        alertname: SwingStaleModel
        exp_alerts: &SwingStaleModel
          - exp_labels: {job: swing, severity: warning}
            exp_annotations:
              summary: Traffic flows but the model is over two hours old, or a server has given up on its model.
              runbook: docs/runbook.md#swingstalemodel

  - name: a server has given up on its model
    interval: 1m
    input_series:
      - {series: 'swing_serving_state{job="swing", instance="a", state="stale"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: SwingStaleModel, exp_alerts: *SwingStaleModel}

  - name: the model keeps up
    interval: 1m
    input_series:
      - {series: 'swing_model_trained_timestamp_seconds{job="swing", instance="a"}', values: 1+60x140}
      - {series: 'swing_requests_total{job="swing", instance="a"}', values: 0+1000x140}
      - {series: 'swing_serving_state{job="swing", instance="a", state="stale"}', values: 0x140}
    alert_rule_test:
      - {eval_time: 140m, alertname: SwingStaleModel, exp_alerts: []}

  - name: the old model is pinned
    interval: 1m
    input_series:
      - {series: 'swing_model_trained_timestamp_seconds{job="swing", instance="a"}', values: 1x140}
      - {series: 'swing_requests_total{job="swing", instance="a"}', values: 0+1000x140}
      - {series: 'swing_model_pinned{job="swing", instance="a"}', values: 1x140}
    alert_rule_test:
      - {eval_time: 140m, alertname: SwingStaleModel, exp_alerts: []}

  - name: there is no traffic to learn from
    interval: 1m
    input_series:
      - {series: 'swing_model_trained_timestamp_seconds{job="swing", instance="a"}', values: 1x140}
      - {series: 'swing_requests_total{job="swing", instance="a"}', values: 9000x140}
    alert_rule_test:
      - {eval_time: 140m, alertname: SwingStaleModel, exp_alerts: []}

  - name: the gate's model predicts too few clicks
    interval: 1m
    input_series:
      - {series: 'swing_gate_model_info{job="swing", instance="a", model="logistic"}', values: 1x40}
      - {series: 'swing_model_predicted_clicks_total{job="swing", instance="a", model="logistic"}', values: 0+78x40}
      - {series: 'swing_model_clicked_requests_total{job="swing", instance="a", model="logistic"}', values: 0+100x40}
    alert_rule_test:
      - eval_time: 40m
        alertname: SwingCalibrationOff
        exp_alerts:
          - exp_labels: {job: swing, model: logistic, severity: warning}
            exp_annotations:
              summary: Over the last hour, predicted clicks are under 0.8 or over 1.25 times those observed.
              runbook: docs/runbook.md#swingcalibrationoff

  - name: only the other model is off
    interval: 1m
    input_series:
      - {series: 'swing_gate_model_info{job="swing", instance="a", model="logistic"}', values: 1x40}
      - {series: 'swing_model_predicted_clicks_total{job="swing", instance="a", model="logistic"}', values: 0+120x40}
      - {series: 'swing_model_clicked_requests_total{job="swing", instance="a", model="logistic"}', values: 0+100x40}
      - {series: 'swing_model_predicted_clicks_total{job="swing", instance="a", model="perceptron"}', values: 0+200x40}
      - {series: 'swing_model_clicked_requests_total{job="swing", instance="a", model="perceptron"}', values: 0+100x40}
    alert_rule_test:
      - {eval_time: 40m, alertname: SwingCalibrationOff, exp_alerts: []}

  - name: there are too few clicks to judge calibration
    interval: 1m
    input_series:
      - {series: 'swing_gate_model_info{job="swing", instance="a", model="logistic"}', values: 1x40}
      - {series: 'swing_model_predicted_clicks_total{job="swing", instance="a", model="logistic"}', values: 0+4x40}
      - {series: 'swing_model_clicked_requests_total{job="swing", instance="a", model="logistic"}', values: 0+2x40}
    alert_rule_test:
      - {eval_time: 40m, alertname: SwingCalibrationOff, exp_alerts: []}

  - name: shadow keeps 93% of a 97% budget
    interval: 1m
    input_series:
      - {series: 'swing_gate_objective{job="swing", instance="a", objective="keep_revenue"}', values: 0.97x45}
      - {series: 'swing_shadow_revenue_total{job="swing", instance="a", policy="gate"}', values: 0+930x45}
      - {series: 'swing_shadow_revenue_total{job="swing", instance="a", policy="always"}', values: 0+1000x45}
      - {series: 'swing_shadow_clicks_total{job="swing", instance="a", policy="always"}', values: 0+1000x45}
    alert_rule_test:
      - eval_time: 45m
        alertname: SwingRevenueUnderBudget
        exp_alerts: &SwingRevenueUnderBudget
          - exp_labels: {job: swing, severity: critical}
            exp_annotations:
              summary: The gate keeps less revenue than its budget allows.
              runbook: docs/runbook.md#swingrevenueunderbudget

  - name: the holdout proves a larger loss
    interval: 1m
    input_series:
      - {series: 'swing_gate_objective{job="swing", instance="a", objective="keep_revenue"}', values: 0.97x45}
      - {series: 'swing_live_lift_ratio{job="swing", instance="a", figure="revenue_per_user", bound="high"}', values: -0.05+0x45}
    alert_rule_test:
      - {eval_time: 45m, alertname: SwingRevenueUnderBudget, exp_alerts: *SwingRevenueUnderBudget}

  - name: revenue is within noise of the budget
    interval: 1m
    input_series:
      - {series: 'swing_gate_objective{job="swing", instance="a", objective="keep_revenue"}', values: 0.97x45}
      - {series: 'swing_shadow_revenue_total{job="swing", instance="a", policy="gate"}', values: 0+960x45}
      - {series: 'swing_shadow_revenue_total{job="swing", instance="a", policy="always"}', values: 0+1000x45}
      - {series: 'swing_shadow_clicks_total{job="swing", instance="a", policy="always"}', values: 0+1000x45}
      - {series: 'swing_live_lift_ratio{job="swing", instance="a", figure="revenue_per_user", bound="high"}', values: -0.02+0x45}
      - {series: 'swing_live_lift_ratio{job="swing", instance="a", figure="revenue_per_user", bound="low"}', values: -0.2+0x45}
    alert_rule_test:
      - {eval_time: 45m, alertname: SwingRevenueUnderBudget, exp_alerts: []}

  - name: the holdout is the wrong size
    interval: 1m
    input_series:
      - {series: 'swing_live_sample_ratio_p_value{job="swing", instance="a"}', values: 0.00001x15}
    alert_rule_test:
      - eval_time: 15m
        alertname: SwingSampleRatioMismatch
        exp_alerts:
          - exp_labels: {job: swing, severity: warning}
            exp_annotations:
              summary: The holdout does not have its share of users, so live figures cannot be trusted.
              runbook: docs/runbook.md#swingsampleratiomismatch

  - name: the holdout is off by chance
    interval: 1m
    input_series:
      - {series: 'swing_live_sample_ratio_p_value{job="swing", instance="a"}', values: 0.02x15}
    alert_rule_test:
      - {eval_time: 15m, alertname: SwingSampleRatioMismatch, exp_alerts: []}
