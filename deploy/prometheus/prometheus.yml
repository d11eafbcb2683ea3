# Scrapes a cluster of three, and evaluates the rules beside this file.

global:
  # A summary covers the last 30 to 60 seconds, so a longer interval would miss some requests.
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # One job for each cluster. The rules look at the jobs whose names start with "skidway".
  - job_name: skidway
    static_configs:
      # Every node's `skidway.http.listener`, which by default is on loopback alone.
      - targets: [skidway-1:9404, skidway-2:9404, skidway-3:9404]
    # With `skidway.http.security.protocol=SASL_SSL`:
    # scheme: https
    # tls_config: { ca_file: /etc/prometheus/skidway-ca.pem }
    # basic_auth: { username: prometheus, password_file: /etc/prometheus/skidway-password }
