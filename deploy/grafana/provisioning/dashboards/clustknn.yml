apiVersion: 1
providers:
  - name: clustknn
    type: file
    options:
      path: /etc/grafana/dashboards
