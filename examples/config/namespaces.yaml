# One namespace for each common kind of channel. The secrets come from the environment:
# GYRE_CLIENT_TOKEN_HMAC_SECRET_KEY and GYRE_HTTP_API_KEY.

x-recoverable: &recoverable
  history_size: 100
  history_ttl: 5m
  force_recovery: true

client:
  allowed_origins: ["https://app.example.com"]

channel:
  namespaces:
    # Rooms: members talk, see each other, and catch up after a dropped connection.
    - name: chat
      <<: *recoverable
      allow_subscribe_for_client: true
      allow_publish_for_subscriber: true
      allow_presence_for_subscriber: true
      presence: true
      join_leave: true

    # Notifications: only user 42 may subscribe to inbox:#42.
    - name: inbox
      <<: *recoverable
      history_ttl: 24h
      allow_user_limited_channels: true

    # State: a subscriber gets the latest document, then deltas.
    - name: state
      <<: *recoverable
      history_size: 1
      force_recovery_mode: cache
      allow_subscribe_for_client: true
      allowed_delta_types: [fossil]
      delta_publish: true

    # Prices: at most ten a second, always the newest.
    - name: ticker
      allow_subscribe_for_client: true
      broadcast_delay: 100ms
