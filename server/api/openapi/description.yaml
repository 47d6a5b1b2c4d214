# What `gyre openapi` cannot take from the server's tables: the words, and the results.
# tests/e2e/openapi.test.js checks the results against a running server.

# One entry for each row of kMethods. `fields` has the meaning of each field that the method reads,
# and `result` names a schema below.
methods:
  publish:
    summary: Publish to a channel
    required: [channel]
    fields:
      channel: &channel The channel's name. Its namespace must be configured.
      <<: &content
        data: The payload, which is any JSON value. Give this or `b64data`.
        b64data: The payload in base64, for bytes that are not JSON. It replaces `data`.
        tags: Strings that are delivered and stored with the publication.
        skip_history: Deliver the publication without storing it.
        idempotency_key: >-
          A repeat of this key in the same channel, within `idempotent_result_ttl`, publishes nothing
          and gets the first result.
        version: >-
          In a channel with history, nothing is published unless this is above the channel's last
          version.
        version_epoch: When this changes, the comparison of versions starts again.
        exclude_client: The id of one connection that does not get the publication.
        delta: Subscribers that asked for deltas may get one.
    result: PublishResult
  broadcast:
    summary: Publish the same payload to many channels
    required: [channels]
    fields:
      channels: The channels' names. An error in one does not affect the others.
      <<: *content
    result: BroadcastResult
  subscribe:
    summary: Subscribe a user's connections to a channel
    required: [channel]
    fields:
      <<: &connections
        user: The user whose connections are meant, on all nodes. Without it, the anonymous ones are.
        client: Only the connection with this id.
        session: Only the connection with this session id.
      channel: *channel
      info: The subscriber's channel info, which is any JSON value.
      b64info: The channel info in base64. It replaces `info`.
      data: Any JSON value, which the client gets with the subscription.
      b64data: The same in base64. It replaces `data`.
      expire_at: When the subscription ends, in Unix seconds.
      recover_since: In a channel with recovery, the client also gets what came after this position.
      override: Replaces options of the namespace for this subscription.
      label_filter: &unsupported Not supported. Giving it is error 108.
      server_tags_filter: *unsupported
    result: EmptyResult
  unsubscribe:
    summary: Unsubscribe a user's connections from a channel
    required: []
    fields:
      <<: *connections
      channel: *channel
    result: EmptyResult
  disconnect:
    summary: Close a user's connections
    required: []
    fields:
      <<: *connections
      disconnect: The close code and reason. The default is 3503, after which SDKs do not reconnect.
      whitelist: The ids of connections to leave open.
    result: EmptyResult
  refresh:
    summary: Change when a user's connections expire
    required: []
    fields:
      <<: *connections
      expired: Close the connections with 3005.
      expire_at: The new expiry, in Unix seconds. Without it, the connections no longer expire.
      info: With a new expiry, this JSON value replaces the connection info.
    result: EmptyResult
  history:
    summary: Read a channel's stored publications and its position
    required: [channel]
    fields:
      channel: *channel
      limit: The most publications to return. Without it there are none, and with -1 all.
      since: >-
        Start after this position, or before it with `reverse`, where offset 0 is error 100. An empty
        epoch matches any.
      reverse: Return the newest first.
    result: HistoryResult
  history_remove:
    summary: Delete a channel's stored publications, and keep its position
    required: [channel]
    fields: {channel: *channel}
    result: EmptyResult
  presence:
    summary: List a channel's subscribers
    required: [channel]
    fields:
      channel: *channel
      limit: The size of a page, up to 1,000. Without this and `cursor`, all are returned.
      cursor: The `cursor` of the previous page.
    result: PresenceResult
  presence_stats:
    summary: Count a channel's subscribers
    required: [channel]
    fields: {channel: *channel}
    result: PresenceStatsResult
  channels:
    summary: List the channels that have subscribers
    required: []
    fields:
      pattern: A glob over the whole name, with `*`, `?`, `[a-z]` and `{a,b}`.
    result: ChannelsResult
  connections:
    summary: List a user's connections
    required: [user]
    fields:
      user: &user The user's id.
      expression: *unsupported
      label_filter: *unsupported
    result: ConnectionsResult
  info:
    summary: List the nodes, with their load
    required: []
    fields: {}
    result: InfoResult
  rpc:
    summary: Call a method of the server. There are none, so this is always error 104
    required: [method]
    fields:
      method: The method's name.
    result: EmptyResult
  block_user:
    summary: Close a user's connections, and refuse new ones
    required: [user]
    fields:
      user: *user
      expire_at: &ban_expiry When the ban ends, in Unix seconds. Without it, the ban does not end.
    result: EmptyResult
  unblock_user:
    summary: Let a blocked user connect again
    required: [user]
    fields: {user: *user}
    result: EmptyResult
  revoke_token:
    summary: Refuse one token
    required: [uid]
    fields:
      uid: The token's `jti`.
      expire_at: *ban_expiry
    result: EmptyResult
  invalidate_user_tokens:
    summary: Refuse a user's earlier tokens
    required: [user]
    fields:
      user: *user
      issued_before: >-
        Tokens whose `iat` is missing, or is before these Unix seconds, are refused. The default is
        now.
      channel: Only the subscription tokens for this channel.
      expire_at: *ban_expiry
    result: EmptyResult
  map_publish:
    summary: Write a key of a map
    required: [channel, key]
    fields:
      channel: &map The name of a channel whose namespace is a map's.
      key: &key At most 1,024 bytes of UTF-8.
      data: The key's value, which is any JSON value. An entry may have none.
      b64data: The value in base64, for bytes that are not JSON. It replaces `data`.
      tags: Strings that are delivered and stored with the entry.
      key_mode: With `if_new` the key must be absent, and with `if_exists` present.
      idempotency_key: &map_idempotency_key >-
        A repeat of this in the same channel, within `idempotent_result_ttl`, changes nothing and
        gets the first position.
      version: Nothing is written unless this is above the key's version. Not in an ephemeral map.
      version_epoch: When this changes, the comparison of versions starts again.
      delta: Subscribers that asked for deltas may get one, from the key's previous value.
    result: MapChangeResult
  map_remove:
    summary: Remove a key of a map
    required: [channel, key]
    fields: {channel: *map, key: *key, idempotency_key: *map_idempotency_key}
    result: MapChangeResult
  map_read_state:
    summary: Read a map's entries and its position
    required: [channel]
    fields:
      channel: *map
      limit: The size of a page. Without it there are no entries, and with -1 all.
      cursor: The `cursor` of the previous page.
      key: Read only this key, whatever `limit` is.
      revision_offset: The first page's `offset`. It needs `revision_epoch`, and filters nothing.
      revision_epoch: The first page's `epoch`. If the map has another now, that is error 112.
    result: MapStateResult
  map_read_stream:
    summary: Read a map's latest changes and its position
    required: [channel]
    fields:
      channel: *map
      limit: The most changes to return. Without it there are none, and with -1 all.
      since_offset: >-
        Start after this offset, or before it with `reverse`. If the change after it is no longer
        kept, that is error 112.
      since_epoch: If the map has another epoch now, that is error 112.
      reverse: Return the newest first.
    result: MapStreamResult
  map_stats:
    summary: Count a map's keys
    required: [channel]
    fields: {channel: *map}
    result: MapStatsResult
  map_clear:
    summary: Forget a map's entries, changes and position, and make its subscribers load it again
    required: [channel]
    fields: {channel: *map}
    result: EmptyResult
  shared_poll_publish:
    summary: Send a key's new value to the clients that track it, without waiting for a poll
    required: [channel, key, version]
    fields:
      channel: A channel of a `shared_poll` namespace that has `publish_enabled`.
      key: The key. Where no client tracks it, the value is dropped.
      data: The value, which is any JSON value. Give this or `b64data`.
      b64data: The value in base64, for bytes that are not JSON. It replaces `data`.
      version: The value's version, above 0. Only clients that have a lower one are sent it.
      epoch: The epoch that the backend gives in its answers to polls, if it gives one.
    result: EmptyResult
  online_users:
    summary: List the users that are online. It needs `events.enabled`
    required: []
    fields: &page
      limit: The size of a page, up to 10,000. The default is 1,000.
      cursor: The `next_cursor` of the previous page.
    result: OnlineUsersResult
  occupied_channels:
    summary: List the channels that are occupied. It needs `events.enabled`
    required: []
    fields: *page
    result: OccupiedChannelsResult

# What the operations of all those methods share.
common:
  parameters:
    - $ref: "#/components/parameters/ErrorMode"
  responses:
    <<: &refusals
      400: {$ref: "#/components/responses/BadRequest"}
      401: {$ref: "#/components/responses/Unauthorized"}
      403: {$ref: "#/components/responses/Forbidden"}
      413: {$ref: "#/components/responses/TooLarge"}
      503: {$ref: "#/components/responses/Unavailable"}
    404: {$ref: "#/components/responses/TransportError"}
    416: {$ref: "#/components/responses/TransportError"}
    500: {$ref: "#/components/responses/TransportError"}

# Each method adds a path, a request, a response, and a property of Command and of Reply.
document:
  openapi: "3.0.3"
  info:
    title: Gyre server API
    description: >-
      A backend publishes, reads channels and manages connections with these calls. A call that is
      understood gets status 200 and either `result` or `error`, so check for `error`.
  servers:
    - url: http://localhost:8000/api
      description: The default port and `http_api.handler_prefix`.
  security:
    - ApiKey: []
  paths:
    /batch:
      post:
        operationId: batch
        summary: Run many commands in one request
        requestBody:
          required: true
          content:
            application/json:
              schema: {$ref: "#/components/schemas/BatchRequest"}
        responses:
          200:
            description: A reply for each command. An error does not stop the other commands.
            content:
              application/json:
                schema: {$ref: "#/components/schemas/BatchResponse"}
          <<: *refusals
    /trace:
      post:
        operationId: trace
        summary: Stream what happens to a user or in a channel, until the caller hangs up
        requestBody:
          required: true
          content:
            application/json:
              schema: {$ref: "#/components/schemas/TraceRequest"}
        responses:
          200:
            description: A line of JSON for each event, and `{}` after a second with none.
            content:
              text/plain:
                schema: {type: string}
          400: &trace_error
            description: The trace cannot be opened.
            content:
              application/json:
                schema:
                  type: object
                  required: [error]
                  properties:
                    error: {$ref: "#/components/schemas/Error"}
          404: *trace_error
          429: *trace_error
          <<: *refusals
  components:
    securitySchemes:
      ApiKey:
        type: apiKey
        in: header
        name: X-API-Key
        description: The value of `http_api.key`.
    parameters:
      ErrorMode:
        name: X-Centrifugo-Error-Mode
        in: header
        description: With `transport`, an error has an HTTP status of its own, instead of 200.
        schema: {type: string, example: transport}
    responses:
      BadRequest:
        description: >-
          As text: the body is not a JSON object, a field has the wrong type, or a batch is too long.
          As JSON: an error in transport mode.
        content:
          text/plain:
            schema: {type: string}
          application/json:
            schema: {$ref: "#/components/schemas/Error"}
      Unauthorized: {description: The key is missing or wrong.}
      Forbidden: {description: "With `http_api.insecure`, the sender is not trusted."}
      TooLarge: {description: The body is longer than `http_api.max_request_body_size`.}
      Unavailable: {description: "The node has no room for the request, which has not run."}
      TransportError:
        description: An error in transport mode.
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Error"}
    schemas:
      Error:
        type: object
        required: [code, message]
        properties:
          code: {type: integer, format: int32, example: 102}
          message: {type: string, example: unknown channel}
      EmptyResult:
        type: object
        properties: {}
      PublishResult:
        type: object
        description: It is empty if the publication was not stored in history.
        properties:
          offset: &count {type: integer, format: int64, minimum: 0}
          epoch: &text {type: string}
      BroadcastResult:
        type: object
        required: [responses]
        properties:
          responses:
            type: array
            description: One for each channel, in order.
            items: {$ref: "#/components/schemas/PublishResponse"}
      ClientInfo:
        type: object
        required: [user, client]
        properties:
          user: *text
          client: {type: string, description: The connection's id.}
          conn_info: &json {nullable: true, description: Any JSON value.}
          b64conn_info: &base64
            type: string
            description: In place of the field without `b64`, for bytes that are not JSON.
          chan_info: *json
          b64chan_info: *base64
      Publication:
        type: object
        required: [offset]
        properties:
          data: *json
          b64data: *base64
          info: {$ref: "#/components/schemas/ClientInfo"}
          offset: *count
          tags: {type: object, additionalProperties: *text}
      HistoryResult:
        type: object
        required: [publications, epoch, offset]
        properties:
          publications:
            type: array
            items: {$ref: "#/components/schemas/Publication"}
          epoch: *text
          offset: {<<: *count, description: The offset of the channel's newest publication.}
      PresenceResult:
        type: object
        required: [presence]
        properties:
          presence:
            type: object
            description: By connection id.
            additionalProperties: {$ref: "#/components/schemas/ClientInfo"}
          cursor: &next_page {type: string, description: For the next page. The last has none.}
      MapChangeResult:
        type: object
        description: An ephemeral map has no offsets.
        properties:
          offset: *count
          epoch: *text
          suppressed: {type: boolean, description: Nothing was changed or sent.}
          suppress_reason: {type: string, enum: [idempotency, version, key_exists, key_not_found]}
      MapEntry:
        type: object
        required: [key]
        properties:
          key: *text
          data: *json
          b64data: *base64
          tags: {type: object, additionalProperties: *text}
          offset: *count
          removed: {type: boolean, description: The change is the key's removal or expiry.}
          time: {type: integer, format: int64, description: "When it was written, in Unix milliseconds."}
      MapStateResult:
        type: object
        properties:
          entries: &map_entries
            type: array
            description: It is missing if there are none.
            items: {$ref: "#/components/schemas/MapEntry"}
          offset: {<<: *count, description: The entries include every change up to this one.}
          epoch: *text
          cursor: *next_page
      MapStreamResult:
        type: object
        properties:
          entries: *map_entries
          offset: {<<: *count, description: The offset of the map's newest change.}
          epoch: *text
      MapStatsResult:
        type: object
        properties:
          num_keys: {<<: *count, description: It is missing while it is 0.}
      PresenceStatsResult:
        type: object
        required: [num_clients, num_users]
        properties:
          num_clients: *count
          num_users: *count
      ChannelInfo:
        type: object
        required: [num_clients]
        properties:
          num_clients: *count
      ChannelsResult:
        type: object
        required: [channels]
        properties:
          channels:
            type: object
            description: By name.
            additionalProperties: {$ref: "#/components/schemas/ChannelInfo"}
      TokenInfo:
        type: object
        properties:
          uid: {type: string, description: The token's `jti`.}
          issued_at: {type: integer, format: int64, description: The token's `iat`.}
      SubscriptionInfo:
        type: object
        required: [source]
        properties:
          source:
            type: integer
            format: int32
            description: What allowed the subscription. The manual's page on the API has the numbers.
      ConnectionState:
        type: object
        required: [channels, subscription_tokens]
        properties:
          channels:
            type: object
            additionalProperties: {$ref: "#/components/schemas/SubscriptionInfo"}
          subscription_tokens:
            type: object
            description: By channel.
            additionalProperties: {$ref: "#/components/schemas/TokenInfo"}
          connection_token: {$ref: "#/components/schemas/TokenInfo"}
          meta: *json
          b64meta: *base64
      ConnectionInfo:
        type: object
        properties:
          app_name: *text
          app_version: *text
          transport: {type: string, example: websocket}
          protocol: {type: string, enum: [json, protobuf]}
          user: *text
          connected_at_ms: {type: integer, format: int64}
          ping_pong_latency_ms: {type: integer, format: int64, description: -1 until a pong has come.}
          state: {$ref: "#/components/schemas/ConnectionState"}
      ConnectionsResult:
        type: object
        required: [connections]
        properties:
          connections:
            type: object
            description: By connection id.
            additionalProperties: {$ref: "#/components/schemas/ConnectionInfo"}
      NodeMetrics:
        type: object
        required: [interval, items]
        properties:
          interval: {type: number, description: The seconds between two samples.}
          items:
            type: object
            additionalProperties: {type: number, format: double}
      NodeProcess:
        type: object
        required: [cpu, rss]
        properties:
          cpu: {type: number, description: In percent of one core.}
          rss: {<<: *count, description: Resident memory in bytes.}
      NodeInfo:
        type: object
        required: [uid, name, version, num_clients, num_users, num_channels, num_subs, metrics, process]
        properties:
          uid: *text
          name: *text
          version: *text
          num_clients: *count
          num_users: *count
          num_channels: *count
          num_subs: *count
          uptime: {<<: *count, description: In seconds. It is missing while it is 0.}
          metrics: {$ref: "#/components/schemas/NodeMetrics"}
          process: {$ref: "#/components/schemas/NodeProcess"}
      InfoResult:
        type: object
        required: [nodes]
        properties:
          nodes:
            type: array
            description: The node that was called is first.
            items: {$ref: "#/components/schemas/NodeInfo"}
      OnlineUser:
        type: object
        required: [user]
        properties:
          user: *text
          b64user: &exact_name {type: string, description: "The name in base64, if it is not UTF-8."}
      OnlineUsersResult:
        type: object
        required: [users, version]
        properties:
          users:
            type: array
            items: {$ref: "#/components/schemas/OnlineUser"}
          version: &page_version
            <<: *count
            description: What is listed was so at this version. Merge it with events by their versions.
          next_cursor: *next_page
      OccupiedChannel:
        type: object
        required: [channel]
        properties:
          channel: *text
          b64channel: *exact_name
      OccupiedChannelsResult:
        type: object
        required: [channels, version]
        properties:
          channels:
            type: array
            items: {$ref: "#/components/schemas/OccupiedChannel"}
          version: *page_version
          next_cursor: *next_page
      TraceRequest:
        type: object
        description: Give `user`, `channel` or both.
        properties:
          user: {type: string, description: The user to follow.}
          channel: {type: string, description: The channel to follow.}
      BatchRequest:
        type: object
        properties:
          commands:
            type: array
            description: At most `http_api.max_batch_commands`.
            items: {$ref: "#/components/schemas/Command"}
          parallel: {type: boolean, description: Run up to 64 commands at a time.}
      BatchResponse:
        type: object
        properties:
          replies:
            type: array
            description: In the order of the commands. It is missing if there are none.
            items: {$ref: "#/components/schemas/Reply"}
      Command:
        type: object
        description: One method's name, with its request.
      Reply:
        type: object
        description: The method's name with its result, or `error`.
        properties:
          error: {$ref: "#/components/schemas/Error"}
