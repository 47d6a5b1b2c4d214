"""Plays the client's part of the story with centrifuge-python; ../support/story.js describes it."""

import asyncio
import json
import sys
from typing import Any
from urllib.request import urlopen

import centrifuge

CHANNEL = "story"
GREETING = {"text": "Grüße, 世界 🌍"}
TIMEOUT_S = 60


async def fetch(url: str) -> str:
    def get() -> str:
        with urlopen(url, timeout=TIMEOUT_S) as response:
            return response.read().decode()

    return await asyncio.to_thread(get)


def describe_payload(payload: bytes | dict[str, Any] | None) -> str:
    """The SDK gives bytes with Protobuf, and values with JSON."""
    value = json.loads(payload) if isinstance(payload, bytes) else payload
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def describe_client(info: centrifuge.ClientInfo) -> str:
    return f"{info.user} {describe_payload(info.conn_info)} {describe_payload(info.chan_info)}"


def describe_publication(publication: centrifuge.Publication) -> str:
    author = publication.info.user if publication.info else "backend"
    return f"{publication.offset} {author} {describe_payload(publication.data)}"


class ClientEvents(centrifuge.ClientEventHandler):
    def __init__(self) -> None:
        self.ended = asyncio.Event()

    async def on_connecting(self, ctx: centrifuge.ConnectingContext) -> None:
        print("connecting")

    async def on_connected(self, ctx: centrifuge.ConnectedContext) -> None:
        print("connected")

    async def on_disconnected(self, ctx: centrifuge.DisconnectedContext) -> None:
        print("disconnected", ctx.code, ctx.reason)
        self.ended.set()

    async def on_error(self, ctx: centrifuge.ErrorContext) -> None:
        print(ctx, file=sys.stderr)


class SubscriptionEvents(centrifuge.SubscriptionEventHandler):
    def __init__(self) -> None:
        self.joined = asyncio.Event()

    async def on_subscribed(self, ctx: centrifuge.SubscribedContext) -> None:
        print(f"subscribed recovering={ctx.was_recovering} recovered={ctx.recovered}".lower())

    async def on_join(self, ctx: centrifuge.JoinContext) -> None:
        print("join", describe_client(ctx.info))
        self.joined.set()

    async def on_publication(self, ctx: centrifuge.PublicationContext) -> None:
        print("publication", describe_publication(ctx.pub))

    async def on_unsubscribed(self, ctx: centrifuge.UnsubscribedContext) -> None:
        print("unsubscribed", ctx.code, ctx.reason)

    async def on_error(self, ctx: centrifuge.SubscriptionErrorContext) -> None:
        print(ctx, file=sys.stderr)


async def look_around(subscription: centrifuge.Subscription) -> None:
    presence = await subscription.presence()
    print("presence", ", ".join(sorted(map(describe_client, presence.clients.values()))))

    stats = await subscription.presence_stats()
    print(f"stats clients={stats.num_clients} users={stats.num_users}")

    history = await subscription.history(limit=-1)
    for publication in history.publications:
        print("history", describe_publication(publication))


async def main(endpoint: str, tokens: str, wire_format: str) -> None:
    protobuf = wire_format == "protobuf"
    client_events = ClientEvents()
    client = centrifuge.Client(
        endpoint,
        events=client_events,
        get_token=lambda: fetch(f"{tokens}/connection"),
        use_protobuf=protobuf,
        timeout=TIMEOUT_S,
        max_reconnect_delay=1,
    )
    subscription_events = SubscriptionEvents()
    subscription = client.new_subscription(
        CHANNEL,
        events=subscription_events,
        get_token=lambda _channel: fetch(f"{tokens}/subscription"),
        delta=centrifuge.DeltaType.FOSSIL,
    )

    await subscription.subscribe()
    await client.connect()
    await subscription_events.joined.wait()
    await look_around(subscription)
    await subscription.publish(json.dumps(GREETING).encode() if protobuf else GREETING)
    await client_events.ended.wait()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
