"""Calls each method of the server API through cent, and prints what cent made of the answers.

Arguments: the API's URL and its key. The user ann must be connected, and subscribed to news.
"""

import sys
import time

import cent

TIMEOUT_S = 60


def publish(api: cent.Client) -> None:
    first = cent.PublishRequest(channel="news", data="é", tags={"a": "b"}, idempotency_key="once")
    print("publish", api.publish(first).offset)
    print("repeat", api.publish(first).offset)

    broadcast = api.broadcast(cent.BroadcastRequest(channels=["news", "none:x"], data={"n": 2}))
    sent, refused = broadcast.responses
    print("broadcast", sent.result.offset, refused.error.code)

    requests = [
        cent.PublishRequest(channel="news", data=[3]),
        cent.PresenceStatsRequest(channel="news"),
    ]
    published, stats = api.batch(cent.BatchRequest(requests=requests)).replies
    print("batch", published.offset, stats.num_clients)


def read_history(api: cent.Client) -> None:
    whole = cent.HistoryRequest(channel="news", limit=-1)
    history = api.history(whole)
    print("history", [(item.offset, item.data, item.tags) for item in history.publications])

    since = cent.StreamPosition(offset=2, epoch=history.epoch)
    rest = api.history(cent.HistoryRequest(channel="news", limit=-1, since=since))
    print("since", [item.offset for item in rest.publications])

    api.history_remove(cent.HistoryRemoveRequest(channel="news"))
    emptied = api.history(whole)
    print("removed", emptied.publications, emptied.offset)


def look_around(api: cent.Client) -> None:
    presence = api.presence(cent.PresenceRequest(channel="news")).presence
    print("presence", [(info.user, info.conn_info) for info in presence.values()])
    print("nobody", api.presence(cent.PresenceRequest(channel="empty")).presence)

    stats = api.presence_stats(cent.PresenceStatsRequest(channel="news"))
    print("stats", stats.num_clients, stats.num_users)

    channels = api.channels(cent.ChannelsRequest()).channels
    print("channels", {name: info.num_clients for name, info in channels.items()})

    print("info", [node.num_clients for node in api.info(cent.InfoRequest()).nodes])


def give_orders(api: cent.Client) -> None:
    api.subscribe(cent.SubscribeRequest(user="ann", channel="alerts", data={"why": "on call"}))
    api.unsubscribe(cent.UnsubscribeRequest(user="ann", channel="alerts"))
    api.refresh(cent.RefreshRequest(user="ann", expire_at=int(time.time()) + 3600))
    farewell = cent.Disconnect(code=4500, reason="goodbye")
    api.disconnect(cent.DisconnectRequest(user="ann", disconnect=farewell))


def be_refused(api: cent.Client) -> None:
    try:
        api.publish(cent.PublishRequest(channel="none:x", data=1))
    except cent.CentApiResponseError as error:
        print("error", error.code, error.message)
    except cent.CentUnauthorizedError:
        print("unauthorized")


def main(url: str, key: str) -> None:
    api = cent.Client(url, key, timeout=TIMEOUT_S)
    publish(api)
    read_history(api)
    look_around(api)
    give_orders(api)
    be_refused(api)
    be_refused(cent.Client(url, "wrong key", timeout=TIMEOUT_S))


if __name__ == "__main__":
    main(*sys.argv[1:])
