import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.SubscriptionPattern;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Kafka's Java client as a command. src/clients/program.rs defines the verbs. */
public final class Client {
    private static final String NULL = "NULL";

    private final Map<String, Object> settings = new HashMap<>();
    private final String topic;

    private Client(String broker, String topic) {
        settings.put("bootstrap.servers", broker);
        this.topic = topic;
    }

    public static void main(String[] args) throws ExecutionException, InterruptedException {
        var client = new Client(args[1], args[2]);
        String[] rest = Arrays.copyOfRange(args, 3, args.length);
        switch (args[0]) {
            case "produce" -> client.produce(rest[0]);
            case "consume" -> client.consume(rest[0], rest[1], rest[2]);
            default -> client.administer(args[0], rest);
        }
    }

    private void produce(String codec) throws ExecutionException, InterruptedException {
        settings.put("compression.type", codec);
        var deliveries = new ArrayList<Future<RecordMetadata>>();
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            input().lines().forEach(line -> deliveries.add(producer.send(parse(line))));
        }
        for (var delivery : deliveries) {
            delivery.get();
        }
    }

    private void consume(String group, String name, String protocol) {
        settings.putAll(Map.of(
                "group.id", group,
                "client.id", name,
                "auto.offset.reset", "earliest",
                "auto.commit.interval.ms", 100));
        settings.putAll(switch (protocol) {
            case "eager" -> Map.of("heartbeat.interval.ms", 200);
            case "cooperative" -> Map.of(
                    "heartbeat.interval.ms", 200,
                    "partition.assignment.strategy", List.of(CooperativeStickyAssignor.class));
            case "consumer" -> Map.of("group.protocol", "consumer");
            default -> throw new IllegalArgumentException("unknown protocol " + protocol);
        });
        var inputEnded = CompletableFuture.supplyAsync(() -> input().lines().count());
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            if (topic.startsWith("^")) {
                consumer.subscribe(new SubscriptionPattern(topic));
            } else {
                consumer.subscribe(List.of(topic));
            }
            while (!inputEnded.isDone()) {
                consumer.poll(Duration.ofMillis(100)).forEach(record -> System.out.println(show(record)));
            }
        }
    }

    private void administer(String verb, String[] args) throws ExecutionException, InterruptedException {
        var resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
        try (var admin = Admin.create(settings)) {
            switch (verb) {
                case "create" -> {
                    var created = new NewTopic(topic, Integer.parseInt(args[0]), (short) 1);
                    admin.createTopics(List.of(created.configs(Map.of(args[1], args[2])))).all().get();
                }
                case "grow" -> {
                    var partitions = NewPartitions.increaseTo(Integer.parseInt(args[0]));
                    admin.createPartitions(Map.of(topic, partitions)).all().get();
                }
                case "configure" -> {
                    var change = new AlterConfigOp(new ConfigEntry(args[0], args[1]), AlterConfigOp.OpType.SET);
                    admin.incrementalAlterConfigs(Map.of(resource, List.of(change))).all().get();
                }
                case "describe" -> {
                    var description = admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic);
                    var config = admin.describeConfigs(List.of(resource)).all().get().get(resource);
                    System.out.println(description.partitions().size() + " " + config.get(args[0]).value());
                }
                case "delete" -> admin.deleteTopics(List.of(topic)).all().get();
                default -> throw new IllegalArgumentException("unknown verb " + verb);
            }
        }
    }

    private static BufferedReader input() {
        return new BufferedReader(new InputStreamReader(System.in, UTF_8));
    }

    private ProducerRecord<String, String> parse(String line) {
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

    private static String show(ConsumerRecord<String, String> record) {
        String headers = Arrays.stream(record.headers().toArray())
                .map(header -> header.key() + "=" + new String(header.value(), UTF_8))
                .collect(Collectors.joining(","));
        return String.join(
                "\t",
                Integer.toString(record.partition()),
                Long.toString(record.offset()),
                Objects.toString(record.key(), NULL),
                Objects.toString(record.value(), NULL),
                headers);
    }
}
