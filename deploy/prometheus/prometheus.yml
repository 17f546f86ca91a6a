global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # Docker's DNS answers a service's name with every one of its containers, so scaling needs no edit here.
  - job_name: swing
    dns_sd_configs:
      - {names: [worker], type: A, port: 9108, refresh_interval: 5s}
      - {names: [server], type: A, port: 8080, refresh_interval: 5s}
    relabel_configs:
      - {source_labels: [__meta_dns_name], target_label: service}
