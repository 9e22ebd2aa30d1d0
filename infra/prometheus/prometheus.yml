global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  - job_name: vedette-sensor
    static_configs:
      - targets: ["sensor-1:9470"]
        labels: {sensor: office-1}
      - targets: ["sensor-2:9471"]
        labels: {sensor: branch-1}
  - job_name: vedette-worker
    static_configs:
      - targets: ["worker-1:9490", "worker-2:9491"]
  - job_name: vedette-trainer
    static_configs:
      - targets: ["trainer:9510"]
