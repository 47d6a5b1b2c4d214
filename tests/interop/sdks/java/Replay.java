import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.centrifugal.centrifuge.*;

/** The client of tests/support/js/replay.js, with centrifuge-java. */
public final class Replay {
  private static final String CHANNEL = "replay";
  private static final int TIMEOUT_MS = 60_000;

  private Replay() {}

  private static void printSubscribed(boolean wasRecovering, boolean recovered) {
    System.out.println("subscribed recovering=" + wasRecovering + " recovered=" + recovered);
  }

  private static void printPublication(long offset, byte[] data) {
    System.out.println("publication " + offset + " " + new String(data, UTF_8));
  }

  private static final class ClientEvents extends EventListener {
    @Override
    public void onSubscribed(Client client, ServerSubscribedEvent event) {
      printSubscribed(event.wasRecovering(), event.getRecovered());
    }

    @Override
    public void onPublication(Client client, ServerPublicationEvent event) {
      printPublication(event.getOffset(), event.getData());
    }
  }

  private static final class SubscriptionEvents extends SubscriptionEventListener {
    @Override
    public void onSubscribed(Subscription subscription, SubscribedEvent event) {
      printSubscribed(event.wasRecovering(), event.getRecovered());
    }

    @Override
    public void onPublication(Subscription subscription, PublicationEvent event) {
      printPublication(event.getOffset(), event.getData());
    }
  }

  public static void main(String[] args) throws DuplicateSubscriptionException,
      InterruptedException {
    String endpoint = args[0];
    String token = args[1];
    String side = args[3];

    Options options = new Options();
    options.setToken(token);
    options.setTimeout(TIMEOUT_MS);
    options.setMinReconnectDelay(10);
    options.setMaxReconnectDelay(50);
    Client client = new Client(endpoint, options, new ClientEvents());
    if (side.equals("client")) {
      client.newSubscription(CHANNEL, new SubscriptionEvents()).subscribe();
    }
    client.connect();
    Thread.currentThread().join();
  }
}
