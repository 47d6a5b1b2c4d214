# In each test, instance a is in trouble and instance b is not, or not quite. A value is a minute.
rule_files: [alerts.yml]

tests:
  - name: GyreDown
    interval: 1m
    input_series:
      - { series: 'up{instance="a", job="gyre"}', values: 1 0x20 }
      - { series: 'up{instance="b", job="gyre"}', values: 1x21 }
      - { series: 'up{instance="c", job="other"}', values: 0x21 }
    alert_rule_test:
      - { alertname: GyreDown, eval_time: 1m, exp_alerts: [] }
      - alertname: GyreDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, job: gyre }
            exp_annotations:
              summary: a does not answer scrapes.

  - name: GyreEngineDown
    interval: 1m
    input_series:
      - { series: 'gyre_engine_up{instance="a", engine="engine.redis"}', values: 1 0x20 }
      - { series: 'gyre_engine_up{instance="b", engine="engine.redis"}', values: 1x21 }
    alert_rule_test:
      - { alertname: GyreEngineDown, eval_time: 1m, exp_alerts: [] }
      - alertname: GyreEngineDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, engine: engine.redis }
            exp_annotations:
              summary: a cannot use engine.redis. Its log has the cause.

  - name: GyreLoopStuck
    interval: 1m
    input_series:
      - { series: 'gyre_loop_overdue_seconds{instance="a", loop="2"}', values: 0 0 6+60x20 }
      - { series: 'gyre_loop_overdue_seconds{instance="b", loop="2"}', values: 4x21 }
    alert_rule_test:
      - { alertname: GyreLoopStuck, eval_time: 1m, exp_alerts: [] }
      - alertname: GyreLoopStuck
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, loop: 2 }
            exp_annotations:
              summary: Loop 2 of a serves none of its clients.

  - name: GyreLoopsLag
    interval: 1m
    input_series:
      - { series: 'gyre_loop_lag_seconds_bucket{instance="a", le="0.1"}', values: 0+98x20 }
      - { series: 'gyre_loop_lag_seconds_bucket{instance="b", le="0.1"}', values: 0+100x20 }
      - { series: 'gyre_loop_lag_seconds_bucket{instance="a", le="0.25"}', values: 0+100x20 }
      - { series: 'gyre_loop_lag_seconds_bucket{instance="b", le="0.25"}', values: 0+100x20 }
      - { series: 'gyre_loop_lag_seconds_bucket{instance="a", le="+Inf"}', values: 0+100x20 }
      - { series: 'gyre_loop_lag_seconds_bucket{instance="b", le="+Inf"}', values: 0+100x20 }
    alert_rule_test:
      - { alertname: GyreLoopsLag, eval_time: 5m, exp_alerts: [] }
      - alertname: GyreLoopsLag
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: The loops of a run over 100 ms late.

  - name: GyreLoopSaturated
    interval: 1m
    input_series:
      - { series: 'gyre_loop_cpu_seconds_total{instance="a", loop="0"}', values: 0+57x20 }
      - { series: 'gyre_loop_cpu_seconds_total{instance="b", loop="0"}', values: 0+51x20 }
    alert_rule_test:
      - { alertname: GyreLoopSaturated, eval_time: 10m, exp_alerts: [] }
      - alertname: GyreLoopSaturated
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, loop: 0 }
            exp_annotations:
              summary: Loop 0 of a uses all of its core.

  - name: GyreDescriptorsRunOut
    interval: 1m
    input_series:
      - { series: 'process_open_fds{instance="a"}', values: 81x20 }
      - { series: 'process_open_fds{instance="b"}', values: 80x20 }
      - { series: 'process_max_fds{instance="a"}', values: 100x20 }
      - { series: 'process_max_fds{instance="b"}', values: 100x20 }
      - { series: 'centrifugo_node_build{instance="a", version="1"}', values: 1x20 }
      - { series: 'centrifugo_node_build{instance="b", version="1"}', values: 1x20 }
      - { series: 'process_open_fds{instance="c"}', values: 99x20 }
      - { series: 'process_max_fds{instance="c"}', values: 100x20 }
    alert_rule_test:
      - { alertname: GyreDescriptorsRunOut, eval_time: 4m, exp_alerts: [] }
      - alertname: GyreDescriptorsRunOut
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: a has used over 80% of its descriptors. Raise the limit.

  - name: GyreRefusesConnections
    interval: 1m
    input_series:
      - { series: 'centrifugo_node_client_connection_limit{instance="a"}', values: 0 0 1x20 }
      - { series: 'centrifugo_node_client_connection_limit{instance="b"}', values: 7x20 }
    alert_rule_test:
      - { alertname: GyreRefusesConnections, eval_time: 1m, exp_alerts: [] }
      - alertname: GyreRefusesConnections
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: a is at client.connection_limit.

  - name: GyreOverloaded
    interval: 1m
    input_series:
      - { series: 'gyre_overload_refusals_total{instance="a", limit="clients"}', values: 0+1x20 }
      - { series: 'gyre_overload_refusals_total{instance="b", limit="clients"}', values: 7x20 }
    alert_rule_test:
      - { alertname: GyreOverloaded, eval_time: 4m, exp_alerts: [] }
      - alertname: GyreOverloaded
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, limit: clients }
            exp_annotations:
              summary: a is at its limit for clients.

  - name: GyreDisconnectsSlowClients
    interval: 1m
    input_series:
      - { series: 'gyre_slow_disconnects_total{instance="a"}', values: 0+70x20 }
      - { series: 'gyre_slow_disconnects_total{instance="b"}', values: 0+50x20 }
    alert_rule_test:
      - { alertname: GyreDisconnectsSlowClients, eval_time: 5m, exp_alerts: [] }
      - alertname: GyreDisconnectsSlowClients
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: a disconnects over one client a second for not reading.

  - name: GyreDropsPublications
    interval: 1m
    input_series:
      - { series: 'gyre_medium_dropped_publications_total{instance="a"}', values: 0 0 1x20 }
      - { series: 'gyre_medium_dropped_publications_total{instance="b"}', values: 7x20 }
    alert_rule_test:
      - { alertname: GyreDropsPublications, eval_time: 1m, exp_alerts: [] }
      - alertname: GyreDropsPublications
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: A channel on a is over medium_queue_max_size. The log names it.

  - name: GyreCommandsFail
    interval: 1m
    input_series:
      - { series: 'centrifugo_client_num_reply_errors{instance="a", code="100"}', values: 0+6x20 }
      - { series: 'centrifugo_client_num_reply_errors{instance="b", code="100"}', values: 0+4x20 }
      - { series: 'centrifugo_client_num_reply_errors{instance="b", code="103"}', values: 0+50x20 }
      - { series: 'centrifugo_client_command_duration_seconds_count{instance="a"}', values: 0+100x20 }
      - { series: 'centrifugo_client_command_duration_seconds_count{instance="b"}', values: 0+100x20 }
    alert_rule_test:
      - { alertname: GyreCommandsFail, eval_time: 5m, exp_alerts: [] }
      - alertname: GyreCommandsFail
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: Over 5% of the commands to a end in an internal error.

  - name: GyreApiFails
    interval: 1m
    input_series:
      - { series: 'centrifugo_api_command_errors_total{instance="a", error="100"}', values: 0+6x20 }
      - { series: 'centrifugo_api_command_errors_total{instance="b", error="100"}', values: 0+4x20 }
      - { series: 'centrifugo_api_command_errors_total{instance="b", error="102"}', values: 0+50x20 }
      - { series: 'centrifugo_api_command_duration_seconds_count{instance="a"}', values: 0+100x20 }
      - { series: 'centrifugo_api_command_duration_seconds_count{instance="b"}', values: 0+100x20 }
    alert_rule_test:
      - { alertname: GyreApiFails, eval_time: 5m, exp_alerts: [] }
      - alertname: GyreApiFails
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: Over 5% of the API calls to a end in an internal error.

  - name: GyreBackendFails
    interval: 1m
    input_series:
      - { series: 'centrifugo_proxy_errors{instance="a", type="rpc"}', values: 0+6x20 }
      - { series: 'centrifugo_proxy_errors{instance="b", type="rpc"}', values: 0+4x20 }
      - { series: 'centrifugo_proxy_duration_seconds_count{instance="a", type="rpc"}', values: 0+100x20 }
      - { series: 'centrifugo_proxy_duration_seconds_count{instance="b", type="rpc"}', values: 0+100x20 }
    alert_rule_test:
      - { alertname: GyreBackendFails, eval_time: 5m, exp_alerts: [] }
      - alertname: GyreBackendFails
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, type: rpc }
            exp_annotations:
              summary: Over 5% of the rpc calls from a fail.

  - name: GyreBackendFallsBehind
    interval: 1m
    input_series:
      - { series: 'gyre_proxy_turned_away_total{instance="a", type="rpc", reason="line_full"}', values: 0+1x20 }
      - { series: 'gyre_proxy_turned_away_total{instance="b", type="rpc", reason="line_full"}', values: 7x20 }
    alert_rule_test:
      - { alertname: GyreBackendFallsBehind, eval_time: 5m, exp_alerts: [] }
      - alertname: GyreBackendFallsBehind
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, type: rpc }
            exp_annotations:
              summary: a gives up rpc calls that wait for the backend.

  - name: GyreEventsWait
    interval: 1m
    input_series:
      - { series: 'gyre_events_failed_posts_total{instance="a"}', values: 0+15x20 }
      - { series: 'gyre_events_delivered_total{instance="a"}', values: 7x20 }
      - { series: 'gyre_events_failed_posts_total{instance="b"}', values: 0+15x20 }
      - { series: 'gyre_events_delivered_total{instance="b"}', values: 0+1x20 }
    alert_rule_test:
      - { alertname: GyreEventsWait, eval_time: 5m, exp_alerts: [] }
      - alertname: GyreEventsWait
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: The backend takes no events from a. The node's log has the cause.

  - name: GyreLosesEvents
    interval: 1m
    input_series:
      - { series: 'gyre_events_lost_total{instance="a"}', values: 0x12 1x8 }
      - { series: 'gyre_events_lost_total{instance="b"}', values: 7x20 }
    alert_rule_test:
      - { alertname: GyreLosesEvents, eval_time: 5m, exp_alerts: [] }
      - alertname: GyreLosesEvents
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: a drops events because a backlog is full.

  - name: GyreConsumerDown
    interval: 1m
    input_series:
      - { series: 'gyre_consumer_up{instance="a", consumer_name="app"}', values: 1x12 0x8 }
      - { series: 'gyre_consumer_up{instance="b", consumer_name="app"}', values: 1x14 0 1x5 }
    alert_rule_test:
      - { alertname: GyreConsumerDown, eval_time: 5m, exp_alerts: [] }
      - alertname: GyreConsumerDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, consumer_name: app }
            exp_annotations:
              summary: a cannot read the source of consumer app.

  - name: GyreConsumerFails
    interval: 1m
    input_series:
      - { series: 'centrifugo_consumers_errors_total{instance="a", consumer_name="app"}', values: 0+12x20 }
      - { series: 'centrifugo_consumers_errors_total{instance="b", consumer_name="app"}', values: 0x13 9x7 }
    alert_rule_test:
      - { alertname: GyreConsumerFails, eval_time: 5m, exp_alerts: [] }
      - alertname: GyreConsumerFails
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, consumer_name: app }
            exp_annotations:
              summary: Consumer app keeps failing on a. The log has the cause.

  - name: GyreConsumerLags
    interval: 1m
    input_series:
      - { series: 'gyre_consumer_lag_messages{instance="a", consumer_name="app"}', values: 0+200x20 }
      - { series: 'gyre_consumer_lag_messages{instance="b", consumer_name="app"}', values: 0+200x20 }
      - { series: 'gyre_consumer_lag_messages{instance="a", consumer_name="busy"}', values: 900x20 }
      - { series: 'gyre_consumer_lag_messages{instance="b", consumer_name="busy"}', values: 900x20 }
    alert_rule_test:
      - { alertname: GyreConsumerLags, eval_time: 9m, exp_alerts: [] }
      - alertname: GyreConsumerLags
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, consumer_name: app }
            exp_annotations:
              summary: Over 1,000 messages wait for consumer app.

  - name: GyreConsumerDrops
    interval: 1m
    input_series:
      - { series: 'gyre_consumer_dropped_messages_total{instance="a", consumer_name="app"}', values: 0x12 1x8 }
      - { series: 'gyre_consumer_dropped_messages_total{instance="b", consumer_name="app"}', values: 7x20 }
    alert_rule_test:
      - { alertname: GyreConsumerDrops, eval_time: 5m, exp_alerts: [] }
      - alertname: GyreConsumerDrops
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, consumer_name: app }
            exp_annotations:
              summary: Consumer app drops bad messages. The log of a names them.
