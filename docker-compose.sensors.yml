# Opens port 9093 to real sensors, with TLS and SASL. Run `python -m infra.credentials broker HOST` first.
services:
  kafka:
    command: [sh, /opt/lab/run, "9092", /var/lib/kafka/data, /opt/lab/lab.properties, /opt/lab/sensors.properties,
              /run/kafka/host.properties]
    ports: ["9093:9093"]
    volumes:
      - {type: bind, source: ./secrets/kafka, target: /run/kafka, read_only: true, bind: {create_host_path: false}}
