# Both nodes of compose.yaml run with this file. Their secrets come from the environment.
http_server:
  port: 8000
  internal_port: 9000
engine:
  type: redis
  redis:
    address: redis:6379
shutdown:
  drain: 10s
admin:
  enabled: true
prometheus:
  enabled: true
http_stream:
  enabled: true
sse:
  enabled: true
client:
  allowed_origins: ["http://localhost:3000"]
channel:
  without_namespace:
    allow_subscribe_for_client: true
    history_size: 100
    history_ttl: 5m
    force_recovery: true
