groups:
  - name: vedette
    rules:
      # Workers hear every sensor, also one that Prometheus cannot reach. A retired one drops out after a week.
      - alert: VedetteSensorSilent
        expr: 120 < time() - max by (site, sensor) (vedette_worker_sensor_last_heard_timestamp_seconds) < 7 * 86400
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Sensor {{ $labels.sensor }} of {{ $labels.site }} is silent. Run `vedette doctor` on it."

      - alert: VedetteSensorNameClash
        expr: sum by (site, sensor) (increase(vedette_worker_name_clashes_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Two sensors of {{ $labels.site }} are named {{ $labels.sensor }}. Give each its own --sensor name."

      - alert: VedettePacketLoss
        expr: >
          rate(vedette_sensor_kernel_drops_total[1m])
          / (rate(vedette_sensor_kernel_drops_total[1m]) + rate(vedette_sensor_packets_total[1m])) > 0.01
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} loses {{ $value | humanizePercentage }} of its packets. Narrow its --filter."

      - alert: VedetteWorkerStalled
        expr: >
          (sum by (job, instance) (vedette_worker_lag_messages) > 0
            and on (job, instance) time() - vedette_worker_last_progress_timestamp_seconds > 60)
          or vedette_worker_broker_up == 0
          or up{job="vedette-worker"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Worker {{ $labels.instance }} is not working. Its /health and its log give the cause."

      - alert: VedetteSpoolFilling
        expr: >
          vedette_sensor_spool_bytes / vedette_sensor_spool_limit_bytes > 0.5
          or sum without (reason) (increase(vedette_sensor_dropped_messages_total[5m])) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The spool of {{ $labels.instance }} is over half full, or drops rows. Check its link to the broker."

      - alert: VedetteDeadLetters
        expr: sum by (topic) (increase(vedette_worker_dead_letters_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Messages of {{ $labels.topic }} could not be read. The headers on vedette.dead-letter say why."

      - alert: VedetteRetrainingFailed
        expr: increase(vedette_trainer_retrainings_total{outcome="failed"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A retraining failed, and the bundle in use stays. The triage page gives the reason."

      # The second half catches one that opened and closed between two scrapes.
      - alert: VedetteCriticalIncident
        expr: >
          sum by (site, class) (vedette_worker_open_incidents{severity="critical"}) > 0
          or on (class) sum by (class) (increase(vedette_worker_incidents_total{class="DDoS"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "There is a critical incident: {{ $labels.class }}. See the triage page."
