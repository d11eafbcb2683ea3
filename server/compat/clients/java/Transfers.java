import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** The Java client's part in src/applications/transfers.rs, which defines the verbs. */
public final class Transfers {
    private static final int ACCOUNTS = 6;

    private Transfers() {}

    public static void main(String[] args) throws InterruptedException {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var inputEnded = CompletableFuture.supplyAsync(() -> input.lines().count());
        switch (args[0]) {
            case "transfer" -> transfer(args[1], args[2], args[3], inputEnded);
            case "audit" -> audit(args[1], args[2], inputEnded);
            default -> throw new IllegalArgumentException("unknown verb " + args[0]);
        }
    }

    private static void transfer(String brokers, String topic, String run, CompletableFuture<?> inputEnded)
            throws InterruptedException {
        Map<String, Object> settings = Map.of("bootstrap.servers", brokers, "transactional.id", "java");
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            producer.initTransactions();
            for (int n = 1; !inputEnded.isDone(); n++) {
                boolean isDoomed = n % 5 == 0;
                String name = run + "-" + n + (isDoomed ? "-doomed" : "");
                producer.beginTransaction();
                try {
                    producer.send(new ProducerRecord<>(topic, n % ACCOUNTS, null, name + " " + -n));
                    producer.flush();
                    Thread.sleep(20);
                    producer.send(new ProducerRecord<>(topic, (n + 1) % ACCOUNTS, null, name + " " + n));
                    producer.flush();
                    if (!isDoomed) {
                        producer.commitTransaction();
                        System.out.println(name);
                        continue;
                    }
                } catch (KafkaException error) {
                    // If it is fatal, the abort throws too.
                    error.printStackTrace();
                }
                producer.abortTransaction();
            }
        }
    }

    private static void audit(String brokers, String topic, CompletableFuture<?> inputEnded) {
        Map<String, Object> settings = Map.of(
                "bootstrap.servers", brokers, "isolation.level", "read_committed", "auto.offset.reset", "earliest");
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            List<TopicPartition> accounts =
                    IntStream.range(0, ACCOUNTS).mapToObj(index -> new TopicPartition(topic, index)).toList();
            consumer.assign(accounts);
            while (!inputEnded.isDone()) {
                consumer.poll(Duration.ofMillis(100)).forEach(record -> System.out.println(record.value()));
            }
        }
    }
}
