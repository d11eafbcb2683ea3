import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * The Java client at its default settings: {@code produce BROKER TOPIC CODEC} from standard input,
 * or {@code consume BROKER TOPIC} to standard output. src/clients.rs defines the lines.
 */
public final class Client {
    private static final String NULL = "NULL";

    private Client() {}

    public static void main(String[] args) throws ExecutionException, InterruptedException {
        switch (args[0]) {
            case "produce" -> produce(args[1], args[2], args[3]);
            case "consume" -> consume(args[1], args[2]);
            default -> throw new IllegalArgumentException("unknown command " + args[0]);
        }
    }

    private static void produce(String broker, String topic, String codec)
            throws ExecutionException, InterruptedException {
        Map<String, Object> settings = Map.of("bootstrap.servers", broker, "compression.type", codec);
        var input = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        var deliveries = new ArrayList<Future<RecordMetadata>>();
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            input.lines().forEach(line -> deliveries.add(producer.send(parse(topic, line))));
        }
        for (var delivery : deliveries) {
            delivery.get();
        }
    }

    private static ProducerRecord<String, String> parse(String topic, String line) {
        String[] fields = line.split("\t");
        var record = new ProducerRecord<>(
                topic, Integer.valueOf(fields[0]), nullable(fields[2]), nullable(fields[3]));
        for (String header : fields[4].split(",")) {
            String[] parts = header.split("=");
            record.headers().add(parts[0], parts[1].getBytes(UTF_8));
        }
        return record;
    }

    private static String nullable(String field) {
        return field.equals(NULL) ? null : field;
    }

    private static void consume(String broker, String topic) {
        Map<String, Object> settings = Map.of("bootstrap.servers", broker);
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            var partitions = consumer.partitionsFor(topic).stream()
                    .map(info -> new TopicPartition(topic, info.partition()))
                    .toList();
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            var ends = consumer.endOffsets(partitions);
            while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    String headers = Arrays.stream(record.headers().toArray())
                            .map(header -> header.key() + "=" + new String(header.value(), UTF_8))
                            .collect(Collectors.joining(","));
                    System.out.println(String.join(
                            "\t",
                            Integer.toString(record.partition()),
                            Long.toString(record.offset()),
                            record.key() == null ? NULL : record.key(),
                            record.value() == null ? NULL : record.value(),
                            headers));
                }
            }
        }
    }
}
