global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - rules/*.yml

# Docker's DNS gives one address for each replica of a service, so every replica is scraped.
scrape_configs:
  - job_name: clustknn-consumer
    dns_sd_configs:
      - { names: [consumer], type: A, port: 9401, refresh_interval: 10s }
  - job_name: clustknn-recluster
    dns_sd_configs:
      - { names: [recluster], type: A, port: 9402, refresh_interval: 10s }
  - job_name: clustknn-scorer
    dns_sd_configs:
      - { names: [scorer], type: A, port: 9403, refresh_interval: 10s }
