# For development on this machine. ./dev run writes it to config.yaml with new secrets.
http_server:
  address: 127.0.0.1
  port: 8000
http_api:
  key: "@API_KEY@"
admin:
  enabled: true
  password: "@ADMIN_PASSWORD@"
  secret: "@ADMIN_SECRET@"
health:
  enabled: true
uni_sse:
  enabled: true
client:
  token:
    hmac_secret_key: "@TOKEN_SECRET@"
  # The pages of the examples: the chat, the stream and the cursors.
  allowed_origins:
    - "http://localhost:3000"
    - "http://127.0.0.1:3000"
    - "http://localhost:3001"
    - "http://127.0.0.1:3001"
    - "http://localhost:3002"
    - "http://127.0.0.1:3002"
# The chat's backend is told who is online.
events:
  enabled: true
  endpoint: http://127.0.0.1:3000/gyre/events
  secret: "whsec_@EVENTS_KEY@"
  types: [user_online, user_offline]
  grace: 2s
channel:
  without_namespace:
    allow_subscribe_for_client: true
  namespaces:
    - name: chat
      allow_subscribe_for_client: true
      allow_publish_for_subscriber: true
      allow_history_for_subscriber: true
      allow_presence_for_subscriber: true
      history_size: 100
      history_ttl: 24h
      force_recovery: true
      presence: true
      join_leave: true
      force_push_join_leave: true
    # For the stream example. Only a token that lists one of these channels opens it.
    - name: answer
      history_size: 10000
      history_ttl: 10m
      force_recovery: true
    # For the cursors example. Each connection has one key, which goes when it leaves.
    - name: cursors
      subscription_type: map
      allow_subscribe_for_client: true
      slow_consumer: latest
      map:
        mode: ephemeral
        key_ttl: 60s
        allow_publish_for_subscriber: true
        client_key: client_id
        remove_client_on_unsubscribe: true
