apiVersion: 1

providers:
  - name: swing
    folder: swing
    type: file
    options:
      path: /etc/grafana/dashboards
