"""The client of tests/support/js/replay.js, with centrifuge-python."""

import asyncio
import json
import sys

import centrifuge

CHANNEL = "replay"
TIMEOUT_S = 60


class Printer:
    """Handles the events that both sides' subscriptions have."""

    async def on_subscribed(
        self, ctx: centrifuge.SubscribedContext | centrifuge.ServerSubscribedContext
    ) -> None:
        print(f"subscribed recovering={ctx.was_recovering} recovered={ctx.recovered}".lower())

    async def on_publication(
        self, ctx: centrifuge.PublicationContext | centrifuge.ServerPublicationContext
    ) -> None:
        # The SDK gives bytes with Protobuf, and values with JSON.
        data = ctx.pub.data
        text = data.decode() if isinstance(data, bytes) else json.dumps(data, separators=(",", ":"))
        sys.stdout.write(f"publication {ctx.pub.offset} {text}\n")


class ClientEvents(Printer, centrifuge.ClientEventHandler):
    pass


class SubscriptionEvents(Printer, centrifuge.SubscriptionEventHandler):
    pass


async def main(endpoint: str, token: str, wire_format: str, side: str) -> None:
    client = centrifuge.Client(
        endpoint,
        events=ClientEvents(),
        token=token,
        use_protobuf=wire_format == "protobuf",
        timeout=TIMEOUT_S,
        min_reconnect_delay=0.01,
        max_reconnect_delay=0.05,
    )
    if side == "client":
        subscription = client.new_subscription(
            CHANNEL, events=SubscriptionEvents(), delta=centrifuge.DeltaType.FOSSIL
        )
        await subscription.subscribe()
    await client.connect()
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
