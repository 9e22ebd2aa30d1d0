# For `promtool test rules`. Each case has a series that must fire and one that must not.
rule_files: [../infra/prometheus/rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'vedette_worker_sensor_last_heard_timestamp_seconds{instance="w",site="office",sensor="dead"}', values: 0+0x10}
      - {series: 'vedette_worker_sensor_last_heard_timestamp_seconds{instance="w",site="office",sensor="well"}', values: 0+60x10}
      - {series: 'vedette_worker_sensor_last_heard_timestamp_seconds{instance="w",site="office",sensor="retired"}', values: -700000+0x10}
    alert_rule_test:
      - {alertname: VedetteSensorSilent, eval_time: 2m}
      - alertname: VedetteSensorSilent
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, site: office, sensor: dead}
            exp_annotations: {summary: "Sensor dead of office is silent. Run `vedette doctor` on it."}

  - interval: 15s
    input_series:
      - {series: 'vedette_sensor_packets_total{instance="lossy"}', values: 1000000000+900x40}
      - {series: 'vedette_sensor_kernel_drops_total{instance="lossy"}', values: 0+100x40}
      - {series: 'vedette_sensor_packets_total{instance="once"}', values: 0+1000x40}
      - {series: 'vedette_sensor_kernel_drops_total{instance="once"}', values: 50000+0x40}
    alert_rule_test:
      - alertname: VedettePacketLoss
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: lossy}
            exp_annotations: {summary: "lossy loses 10% of its packets. Narrow its --filter."}

  - interval: 1m
    input_series:
      - {series: 'vedette_worker_lag_messages{job="vedette-worker",instance="stuck",topic="vedette.flows"}', values: 10+10x10}
      - {series: 'vedette_worker_last_progress_timestamp_seconds{job="vedette-worker",instance="stuck"}', values: 0+0x10}
      - {series: 'vedette_worker_lag_messages{job="vedette-worker",instance="busy",topic="vedette.flows"}', values: 10+10x10}
      - {series: 'vedette_worker_last_progress_timestamp_seconds{job="vedette-worker",instance="busy"}', values: 0+60x10}
      - {series: 'vedette_worker_lag_messages{job="vedette-worker",instance="idle",topic="vedette.flows"}', values: 0+0x10}
      - {series: 'vedette_worker_last_progress_timestamp_seconds{job="vedette-worker",instance="idle"}', values: 0+0x10}
      - {series: 'up{job="vedette-worker",instance="gone"}', values: 0+0x10}
    alert_rule_test:
      - alertname: VedetteWorkerStalled
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: vedette-worker, instance: stuck}
            exp_annotations: {summary: "Worker stuck is not working. Its /health and its log give the cause."}
          - exp_labels: {severity: critical, job: vedette-worker, instance: gone}
            exp_annotations: {summary: "Worker gone is not working. Its /health and its log give the cause."}

  - interval: 1m
    input_series:
      - {series: 'vedette_sensor_spool_bytes{instance="cut-off"}', values: 0+20x10}
      - {series: 'vedette_sensor_spool_limit_bytes{instance="cut-off"}', values: 256+0x10}
      - {series: 'vedette_sensor_spool_bytes{instance="well"}', values: 5+0x10}
      - {series: 'vedette_sensor_spool_limit_bytes{instance="well"}', values: 256+0x10}
    alert_rule_test:
      - {alertname: VedetteSpoolFilling, eval_time: 5m}
      - alertname: VedetteSpoolFilling
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: warning, instance: cut-off}
            exp_annotations: {summary: "The spool of cut-off is over half full, or drops rows. Check its link to the broker."}

  - interval: 1m
    input_series:
      - {series: 'vedette_worker_dead_letters_total{topic="vedette.flows"}', values: 0 0 1+0x30}
      - {series: 'vedette_worker_dead_letters_total{topic="vedette.suspects"}', values: 0+0x32}
    alert_rule_test:
      - alertname: VedetteDeadLetters
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, topic: vedette.flows}
            exp_annotations: {summary: "Messages of vedette.flows could not be read. The headers on vedette.dead-letter say why."}
      - {alertname: VedetteDeadLetters, eval_time: 30m}

  - interval: 1m
    input_series:
      - {series: 'vedette_trainer_retrainings_total{outcome="failed"}', values: 0+0x5 1+0x5}
      - {series: 'vedette_trainer_retrainings_total{outcome="refused"}', values: 0+1x11}
    alert_rule_test:
      - {alertname: VedetteRetrainingFailed, eval_time: 4m}
      - alertname: VedetteRetrainingFailed
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, outcome: failed}
            exp_annotations: {summary: "A retraining failed, and the bundle in use stays. The triage page gives the reason."}

  - interval: 1m
    input_series:
      - {series: 'vedette_worker_open_incidents{site="office",class="Bot",severity="high"}', values: 1+0x30}
      - {series: 'vedette_worker_open_incidents{site="office",class="DDoS",severity="critical"}', values: _ _ 1 1 stale}
      - {series: 'vedette_worker_incidents_total{class="DDoS"}', values: 0 0 1+0x17 2+0x10}
    alert_rule_test:
      - {alertname: VedetteCriticalIncident, eval_time: 1m}
      - alertname: VedetteCriticalIncident
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, site: office, class: DDoS}
            exp_annotations: {summary: "There is a critical incident: DDoS. See the triage page."}
      - {alertname: VedetteCriticalIncident, eval_time: 15m}
      - alertname: VedetteCriticalIncident
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: critical, class: DDoS}
            exp_annotations: {summary: "There is a critical incident: DDoS. See the triage page."}

  - interval: 1m
    input_series:
      - {series: 'vedette_worker_name_clashes_total{site="office", sensor="raspberrypi"}', values: "0x5 10+10x5"}
    alert_rule_test:
      - {eval_time: 4m, alertname: VedetteSensorNameClash}
      - eval_time: 8m
        alertname: VedetteSensorNameClash
        exp_alerts:
          - exp_labels: {severity: warning, site: office, sensor: raspberrypi}
            exp_annotations: {summary: "Two sensors of office are named raspberrypi. Give each its own --sensor name."}
