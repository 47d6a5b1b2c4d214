import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import kafka.server.KafkaConfig;
import kafka.server.KafkaRaftServer;
import kafka.tools.StorageTool;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.ScramCredentialInfo;
import org.apache.kafka.clients.admin.ScramMechanism;
import org.apache.kafka.clients.admin.UserScramCredentialUpsertion;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.Utils;

/**
 * Runs a Kafka broker, and an HTTP server on loopback through which broker.js uses Kafka's own
 * clients. The arguments are the broker's properties file, its plain address and the HTTP port.
 */
public final class Broker {
  private final String address;
  private final Admin admin;
  private final Map<String, KafkaProducer<String, String>> openTransactions = new HashMap<>();

  private Broker(String address) {
    this.address = address;
    this.admin = Admin.create(Map.of("bootstrap.servers", address));
  }

  public static void main(String[] args) throws Exception {
    String[] format = {"format", "-g", "-c", args[0], "-t", Uuid.ONE_UUID.toString()};
    StorageTool.execute(format, System.out);
    new KafkaRaftServer(KafkaConfig.fromProps(Utils.loadProps(args[0])), Time.SYSTEM).startup();

    var port = new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(args[2]));
    HttpServer server = HttpServer.create(port, 0);
    server.createContext("/", new Broker(args[1])::answer);
    server.setExecutor(Executors.newSingleThreadExecutor());
    server.start();
    System.out.println("ready");
  }

  private void answer(HttpExchange exchange) throws IOException {
    Map<String, String> query = new HashMap<>();
    for (String pair : exchange.getRequestURI().getQuery().split("&")) {
      query.put(pair.split("=")[0], pair.split("=")[1]);
    }
    String body = new String(exchange.getRequestBody().readAllBytes(), StandardCharsets.UTF_8);
    int status = 200;
    String result;
    try {
      result = String.valueOf(run(exchange.getRequestURI().getPath(), query, body));
    } catch (Exception error) {
      status = 500;
      result = error.toString();
    }
    exchange.sendResponseHeaders(status, 0);
    exchange.getResponseBody().write(result.getBytes(StandardCharsets.UTF_8));
    exchange.close();
  }

  private Object run(String action, Map<String, String> query, String body) throws Exception {
    String topic = query.get("topic");
    return switch (action) {
      case "/create" -> {
        var created = new NewTopic(topic, Integer.parseInt(query.get("partitions")), (short) 1);
        yield admin.createTopics(List.of(created)).all().get();
      }
      case "/delete" -> admin.deleteTopics(List.of(topic)).all().get();
      case "/deny" -> admin.createAcls(List.of(denial(topic))).all().get();
      case "/allow" -> admin.deleteAcls(List.of(denial(topic).toFilter())).all().get();
      case "/user" -> addUser(query.get("name"), query.get("password"), query.get("mechanism"));
      case "/produce" -> produce(topic, query, body);
      case "/end" -> endTransaction(query.get("transaction"), query.containsKey("commit"));
      case "/committed" -> {
        var offsets = admin.listConsumerGroupOffsets(query.get("group"));
        var offset = offsets.partitionsToOffsetAndMetadata().get().get(new TopicPartition(topic, 0));
        yield offset == null ? null : offset.offset();
      }
      default -> throw new IllegalArgumentException(action);
    };
  }

  /** A topic that has any rule is closed to all but the super user. */
  private static AclBinding denial(String topic) {
    return new AclBinding(
        new ResourcePattern(ResourceType.TOPIC, topic, PatternType.LITERAL),
        new AccessControlEntry("User:*", "*", AclOperation.READ, AclPermissionType.DENY));
  }

  private Object addUser(String name, String password, String mechanism) throws Exception {
    var info = new ScramCredentialInfo(ScramMechanism.fromMechanismName(mechanism), 4096);
    var user = new UserScramCredentialUpsertion(name, info, password);
    return admin.alterUserScramCredentials(List.of(user)).all().get();
  }

  /** Each line of the body is a partition's number, a space and a record's value. */
  private int produce(String topic, Map<String, String> query, String body) throws Exception {
    String transaction = query.get("transaction");
    Map<String, Object> settings = new HashMap<>();
    settings.put("bootstrap.servers", address);
    settings.put("compression.type", query.getOrDefault("codec", "none"));
    settings.put("enable.idempotence", transaction != null);
    settings.put("max.in.flight.requests.per.connection", 1);
    settings.put("retry.backoff.ms", 5);
    if (transaction != null) settings.put("transactional.id", transaction);

    var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
    if (transaction != null) {
      producer.initTransactions();
      producer.beginTransaction();
      openTransactions.put(transaction, producer);
    }
    List<Future<RecordMetadata>> sent = new ArrayList<>();
    for (String line : body.split("\n")) {
      String[] parts = line.split(" ", 2);
      sent.add(producer.send(new ProducerRecord<>(topic, Integer.valueOf(parts[0]), null, parts[1])));
    }
    for (Future<RecordMetadata> record : sent) record.get();
    if (transaction == null) producer.close();
    return sent.size();
  }

  private boolean endTransaction(String transaction, boolean commit) {
    try (var producer = openTransactions.remove(transaction)) {
      if (commit) {
        producer.commitTransaction();
      } else {
        producer.abortTransaction();
      }
    }
    return commit;
  }
}
