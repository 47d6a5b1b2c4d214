# Every node of a cluster runs with this file. The secrets come from the environment:
# GYRE_CLIENT_TOKEN_HMAC_SECRET_KEY, GYRE_HTTP_API_KEY and GYRE_ENGINE_REDIS_PASSWORD.

engine:
  type: redis
  redis:
    # One master, watched by three sentinels. For a lone server: address: redis.internal:6379
    sentinel_address: ["10.0.0.1:26379,10.0.0.2:26379,10.0.0.3:26379"]
    sentinel_master_name: main
    prefix: myapp

health:
  enabled: true

client:
  allowed_origins: ["https://app.example.com"]
  rate_limit:
    # Thirty messages a minute from a user, however many nodes they are connected to.
    redis_user_command:
      enabled: true
      redis: { reuse_from_engine: true }
      publish:
        enabled: true
        buckets: [{ rate: 30, interval: 1m }]

channel:
  namespaces:
    - name: chat
      allow_subscribe_for_client: true
      allow_publish_for_subscriber: true
      presence: true
      history_size: 100
      history_ttl: 5m
      force_recovery: true
