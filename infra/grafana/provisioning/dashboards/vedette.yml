apiVersion: 1
providers:
  - name: Vedette
    folder: Vedette
    type: file
    options: {path: /opt/dashboards}
