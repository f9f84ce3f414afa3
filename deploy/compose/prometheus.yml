global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  # By DNS, so that each replica is scraped.
  - job_name: sentinel
    dns_sd_configs:
      - {names: [controller], type: A, port: 8470}
      - {names: [investigator], type: A, port: 8471}
      - {names: [executor], type: A, port: 8472}
      - {names: [audit], type: A, port: 8473}
    relabel_configs:
      - {source_labels: [__meta_dns_name], target_label: job, replacement: sentinel-$1}
