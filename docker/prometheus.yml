global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: gyre
    static_configs:
      - targets: ["gyre-1:9000", "gyre-2:9000"]
