import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import io.github.centrifugal.centrifuge.*;
import java.io.IOException;
import java.io.InputStream;
import java.io.PrintStream;
import java.net.URI;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.function.Consumer;

/** Plays the client's part of the story with centrifuge-java; ../support/story.js describes it. */
public final class Story {
  private static final String CHANNEL = "story";
  private static final String GREETING = "{\"text\":\"Grüße, 世界 🌍\"}";
  private static final int TIMEOUT_MS = 60_000;

  private static final PrintStream OUT = new PrintStream(System.out, true, UTF_8);

  private Story() {}

  private static void print(String format, Object... values) {
    OUT.println(String.format(format, values));
  }

  private static void fetch(String url, TokenCallback callback) {
    try (InputStream body = URI.create(url).toURL().openStream()) {
      callback.Done(null, text(body.readAllBytes()));
    } catch (IOException error) {
      callback.Done(error, null);
    }
  }

  /** Makes one of the SDK's calls and waits for its result. */
  private static <T> T await(Consumer<ResultCallback<T>> call) {
    CompletableFuture<T> future = new CompletableFuture<>();
    call.accept((error, result) -> {
      if (error == null) {
        future.complete(result);
      } else {
        future.completeExceptionally(error);
      }
    });
    return future.join();
  }

  private static String text(byte[] bytes) {
    return new String(bytes, UTF_8);
  }

  private static String describeClient(ClientInfo info) {
    return info.getUser() + " " + text(info.getConnInfo()) + " " + text(info.getChanInfo());
  }

  private static String describePublication(long offset, ClientInfo info, byte[] data) {
    String author = info == null || info.getUser().isEmpty() ? "backend" : info.getUser();
    return offset + " " + author + " " + text(data);
  }

  private static final class ClientEvents extends EventListener {
    final CountDownLatch connected = new CountDownLatch(1);
    final CountDownLatch ended = new CountDownLatch(1);

    @Override
    public void onConnecting(Client client, ConnectingEvent event) {
      print("connecting");
    }

    @Override
    public void onConnected(Client client, ConnectedEvent event) {
      print("connected");
      connected.countDown();
    }

    @Override
    public void onDisconnected(Client client, DisconnectedEvent event) {
      print("disconnected %d %s", event.getCode(), event.getReason());
      ended.countDown();
    }

    @Override
    public void onError(Client client, ErrorEvent event) {
      System.err.println(event.getError());
    }
  }

  private static final class SubscriptionEvents extends SubscriptionEventListener {
    final CountDownLatch joined = new CountDownLatch(1);

    @Override
    public void onSubscribed(Subscription subscription, SubscribedEvent event) {
      print("subscribed recovering=%b recovered=%b", event.wasRecovering(), event.getRecovered());
    }

    @Override
    public void onJoin(Subscription subscription, JoinEvent event) {
      print("join %s", describeClient(event.getInfo()));
      joined.countDown();
    }

    @Override
    public void onPublication(Subscription subscription, PublicationEvent event) {
      print("publication %s",
          describePublication(event.getOffset(), event.getInfo(), event.getData()));
    }

    @Override
    public void onUnsubscribed(Subscription subscription, UnsubscribedEvent event) {
      print("unsubscribed %d %s", event.getCode(), event.getReason());
    }

    @Override
    public void onError(Subscription subscription, SubscriptionErrorEvent event) {
      System.err.println(event.getError());
    }
  }

  private static Options clientOptions(String tokens) {
    Options options = new Options();
    options.setTimeout(TIMEOUT_MS);
    options.setMaxReconnectDelay(1000);
    options.setTokenGetter(new ConnectionTokenGetter() {
      @Override
      public void getConnectionToken(ConnectionTokenEvent event, TokenCallback callback) {
        fetch(tokens + "/connection", callback);
      }
    });
    return options;
  }

  private static SubscriptionOptions subscriptionOptions(String tokens) {
    SubscriptionOptions options = new SubscriptionOptions();
    options.setTokenGetter(new SubscriptionTokenGetter() {
      @Override
      public void getSubscriptionToken(SubscriptionTokenEvent event, TokenCallback callback) {
        fetch(tokens + "/subscription", callback);
      }
    });
    return options;
  }

  private static void lookAround(Subscription subscription) {
    PresenceResult presence = await(subscription::presence);
    print("presence %s", presence.getClients().values().stream()
        .map(Story::describeClient).sorted().collect(joining(", ")));

    PresenceStatsResult stats = await(subscription::presenceStats);
    print("stats clients=%d users=%d", stats.getNumClients(), stats.getNumUsers());

    HistoryOptions whole = new HistoryOptions.Builder().withLimit(-1).build();
    HistoryResult history = await(done -> subscription.history(whole, done));
    for (Publication item : history.getPublications()) {
      print("history %s", describePublication(item.getOffset(), item.getInfo(), item.getData()));
    }
  }

  public static void main(String[] args) throws DuplicateSubscriptionException,
      InterruptedException {
    // The SDK's threads would keep the program alive after a failure.
    Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
      error.printStackTrace();
      System.exit(1);
    });
    String endpoint = args[0];
    String tokens = args[1];

    ClientEvents clientEvents = new ClientEvents();
    Client client = new Client(endpoint, clientOptions(tokens), clientEvents);
    SubscriptionEvents subscriptionEvents = new SubscriptionEvents();
    Subscription subscription =
        client.newSubscription(CHANNEL, subscriptionOptions(tokens), subscriptionEvents);

    client.connect();
    // subscribe() fetches its token at once, and the SDK gives up if that has expired when used.
    clientEvents.connected.await();
    subscription.subscribe();
    subscriptionEvents.joined.await();
    lookAround(subscription);
    Story.<PublishResult>await(done -> subscription.publish(GREETING.getBytes(UTF_8), done));
    clientEvents.ended.await();
    System.exit(0);
  }
}
