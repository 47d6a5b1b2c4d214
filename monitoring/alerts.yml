# Prometheus alert rules for Gyre. GyreDown expects the scrape job to be called "gyre".
# Check them with: promtool test rules alerts.test.yml
groups:
  - name: gyre
    rules:
      - alert: GyreDown
        expr: up{job="gyre"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."

      - alert: GyreEngineDown
        expr: gyre_engine_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot use {{ $labels.engine }}. Its log has the cause."

      - alert: GyreLoopStuck
        expr: gyre_loop_overdue_seconds > 5
        labels: { severity: critical }
        annotations:
          summary: "Loop {{ $labels.loop }} of {{ $labels.instance }} serves none of its clients."

      - alert: GyreLoopsLag
        expr: histogram_quantile(0.99, rate(gyre_loop_lag_seconds_bucket[5m])) > 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The loops of {{ $labels.instance }} run over 100 ms late."

      - alert: GyreLoopSaturated
        expr: rate(gyre_loop_cpu_seconds_total[5m]) > 0.9
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Loop {{ $labels.loop }} of {{ $labels.instance }} uses all of its core."

      # The last line picks Gyre's processes from all that export these two series.
      - alert: GyreDescriptorsRunOut
        expr: >-
          process_open_fds / process_max_fds > 0.8
          and on (job, instance) centrifugo_node_build
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has used over 80% of its descriptors. Raise the limit."

      - alert: GyreRefusesConnections
        expr: increase(centrifugo_node_client_connection_limit[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is at client.connection_limit."

      - alert: GyreOverloaded
        expr: increase(gyre_overload_refusals_total[5m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is at its limit for {{ $labels.limit }}."

      - alert: GyreDisconnectsSlowClients
        expr: rate(gyre_slow_disconnects_total[5m]) > 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} disconnects over one client a second for not reading."

      - alert: GyreDropsPublications
        expr: increase(gyre_medium_dropped_publications_total[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "A channel on {{ $labels.instance }} is over medium_queue_max_size. The log names it."

      - alert: GyreCommandsFail
        expr: >-
          sum by (job, instance) (rate(centrifugo_client_num_reply_errors{code="100"}[5m]))
          / sum by (job, instance) (rate(centrifugo_client_command_duration_seconds_count[5m]))
          > 0.05
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Over 5% of the commands to {{ $labels.instance }} end in an internal error."

      - alert: GyreApiFails
        expr: >-
          sum by (job, instance) (rate(centrifugo_api_command_errors_total{error="100"}[5m]))
          / sum by (job, instance) (rate(centrifugo_api_command_duration_seconds_count[5m]))
          > 0.05
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Over 5% of the API calls to {{ $labels.instance }} end in an internal error."

      - alert: GyreBackendFails
        expr: >-
          rate(centrifugo_proxy_errors[5m]) / rate(centrifugo_proxy_duration_seconds_count[5m])
          > 0.05
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Over 5% of the {{ $labels.type }} calls from {{ $labels.instance }} fail."

      - alert: GyreBackendFallsBehind
        expr: sum without (reason) (increase(gyre_proxy_turned_away_total[5m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} gives up {{ $labels.type }} calls that wait for the backend."

      - alert: GyreEventsWait
        expr: >-
          rate(gyre_events_failed_posts_total[2m]) > 0
          unless rate(gyre_events_delivered_total[2m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The backend takes no events from {{ $labels.instance }}. The node's log has the cause."

      - alert: GyreLosesEvents
        expr: increase(gyre_events_lost_total[5m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} drops events because a backlog is full."

      - alert: GyreConsumerDown
        expr: gyre_consumer_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot read the source of consumer {{ $labels.consumer_name }}."

      # A message that fails is tried again at least every 5 s, and holds up those behind it.
      - alert: GyreConsumerFails
        expr: rate(centrifugo_consumers_errors_total[2m]) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Consumer {{ $labels.consumer_name }} keeps failing on {{ $labels.instance }}. The log has the cause."

      - alert: GyreConsumerLags
        expr: max by (job, consumer_name) (gyre_consumer_lag_messages) > 1000
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Over 1,000 messages wait for consumer {{ $labels.consumer_name }}."

      - alert: GyreConsumerDrops
        expr: increase(gyre_consumer_dropped_messages_total[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "Consumer {{ $labels.consumer_name }} drops bad messages. The log of {{ $labels.instance }} names them."
