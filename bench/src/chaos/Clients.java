import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.OffsetOutOfRangeException;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.NotEnoughReplicasException;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.LongDeserializer;
import org.apache.kafka.common.serialization.LongSerializer;

/**
 * Writes and reads until standard input ends, and then reads everything once more from each node.
 * It judges nothing: what it does and sees goes to the history, whose events history.rs defines.
 *
 * <p>Its arguments are the brokers, the history's path, a seed, records a second, and the partitions.
 */
public final class Clients {
    private static final List<String> WRITERS =
            List.of("plain", "idempotent", "transactional-1", "transactional-2");
    /** Each node has a rack of its own, and so a reader of its own. */
    private static final List<String> RACKS = List.of("1", "2", "3");

    /** Shorter than some faults, so that outcomes are sometimes unknown. */
    private static final Map<String, Object> TIMINGS = Map.of(
            "request.timeout.ms", 2000,
            "socket.connection.setup.timeout.ms", 1000,
            "socket.connection.setup.timeout.max.ms", 1000,
            "reconnect.backoff.max.ms", 250,
            "retry.backoff.max.ms", 250,
            "metadata.max.age.ms", 3000,
            "enable.metrics.push", false);

    private final String brokers;
    private final OutputStream history;
    private final long seed;
    private final long nanosPerRecord;
    private final List<TopicPartition> partitions = new ArrayList<>();
    private final long began = System.currentTimeMillis();
    /** Numbers both operations and records. */
    private final AtomicLong ids = new AtomicLong();
    private volatile boolean isOver;

    private Clients(String[] args) throws IOException {
        brokers = args[0];
        history = new FileOutputStream(args[1], true);
        seed = Long.parseUnsignedLong(args[2]);
        nanosPerRecord = 1_000_000_000L * WRITERS.size() / Integer.parseInt(args[3]);
        for (String name : Arrays.copyOfRange(args, 4, args.length)) {
            String[] parts = name.split("-");
            partitions.add(new TopicPartition(parts[0], Integer.parseInt(parts[1])));
        }
    }

    public static void main(String[] args) throws IOException, InterruptedException {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        new Clients(args).run();
    }

    private void run() throws IOException, InterruptedException {
        note("begin", "writers", WRITERS, "readers", RACKS);
        List<Thread> threads = start(WRITERS, name -> new Writer(name).run());
        threads.addAll(start(RACKS, this::follow));
        System.in.transferTo(OutputStream.nullOutputStream());
        isOver = true;
        join(threads);
        note("over");
        join(start(RACKS, this::drain));
    }

    private final class Writer {
        private static final List<String> CODECS = List.of("none", "gzip", "snappy", "lz4", "zstd");

        private final String name;
        private final Random random;

        Writer(String name) {
            this.name = name;
            random = new Random(seed + name.hashCode());
        }

        void run() {
            switch (name) {
                // Without retries, only the broker could store a record twice.
                case "plain" -> stream(Map.of(
                        "enable.idempotence", false, "retries", 0, "max.in.flight.requests.per.connection", 1));
                // It never gives up, since it would then send its other batches again as new ones.
                case "idempotent" -> stream(Map.of("delivery.timeout.ms", Integer.MAX_VALUE));
                default -> transact();
            }
        }

        private void stream(Map<String, Object> settings) {
            try (var producer = producer(settings)) {
                while (!isOver) {
                    long op = ids.incrementAndGet();
                    send(producer, op, false, error -> {
                        // No other refusal rules out an append, and none rules out an earlier attempt's.
                        boolean isRefused = name.equals("plain") && error instanceof NotEnoughReplicasException;
                        end(op, error == null ? "done" : isRefused ? "failed" : "unknown");
                    });
                }
            }
        }

        /** Each producer is replaced at its first trouble. The next one ends what it left open. */
        private void transact() {
            try (var group = consumer(Map.of("group.id", name))) {
                for (boolean isLast = false; !isLast; ) {
                    var producer = producer(Map.of("transactional.id", name));
                    try {
                        producer.initTransactions();
                        recall(group);
                        isLast = isOver;
                        while (!isOver) {
                            transaction(producer, group);
                            if (random.nextInt(10) == 0) {
                                recall(group);
                            }
                        }
                    } catch (KafkaException | ExecutionException | InterruptedException error) {
                        System.err.println(name + ": " + error);
                    } finally {
                        producer.close(Duration.ZERO);
                    }
                }
            }
        }

        /** It also commits its own number as its group's offset. */
        private void transaction(KafkaProducer<Long, byte[]> producer, KafkaConsumer<?, ?> group)
                throws ExecutionException, InterruptedException {
            long op = ids.incrementAndGet();
            String outcome = "failed";
            try {
                producer.beginTransaction();
                List<Future<RecordMetadata>> sent = new ArrayList<>();
                for (int left = random.nextInt(1, 8); left > 0; left--) {
                    sent.add(send(producer, op, random.nextInt(4) == 0, error -> {}));
                }
                producer.sendOffsetsToTransaction(
                        Map.of(partitions.get(0), new OffsetAndMetadata(op)), group.groupMetadata());
                for (var answer : sent) {
                    answer.get();
                }
                if (random.nextInt(5) == 0) {
                    producer.abortTransaction();
                } else {
                    outcome = "unknown";
                    producer.commitTransaction();
                    outcome = "done";
                }
            } finally {
                end(op, outcome);
            }
        }

        private void recall(KafkaConsumer<?, ?> group) {
            var committed = group.committed(Set.of(partitions.get(0))).get(partitions.get(0));
            note("recall", "writer", name, "op", committed == null ? null : committed.offset());
        }

        private Future<RecordMetadata> send(
                KafkaProducer<Long, byte[]> producer, long op, boolean isTombstone, Consumer<Exception> then) {
            LockSupport.parkNanos(nanosPerRecord);
            var to = partitions.get(random.nextInt(partitions.size()));
            long id = ids.incrementAndGet();
            // Keys fall out of use, so that their last records and tombstones must stand the test of time.
            long key = (System.currentTimeMillis() - began) / 500 + random.nextInt(8);
            var record = new ProducerRecord<>(to.topic(), to.partition(), key, isTombstone ? null : value(id));
            record.headers().add("id", ByteBuffer.allocate(Long.BYTES).putLong(id).array());
            note("send", "op", op, "id", id, "place", to, "key", key, "is_tombstone", isTombstone);
            return producer.send(record, (stored, error) -> {
                if (error == null && stored.hasOffset()) {
                    note("ack", "writer", name, "id", id, "offset", stored.offset());
                }
                then.accept(error);
            });
        }

        private void end(long op, String outcome) {
            note("end", "writer", name, "op", op, "outcome", outcome);
        }

        private KafkaProducer<Long, byte[]> producer(Map<String, Object> own) {
            var settings = settings(own);
            settings.putIfAbsent("delivery.timeout.ms", 4000);
            settings.put("max.block.ms", 4000);
            settings.put("compression.type", CODECS.get(random.nextInt(CODECS.size())));
            return new KafkaProducer<>(settings, new LongSerializer(), new ByteArraySerializer());
        }
    }

    private void follow(String rack) {
        try (var consumer = reader(rack)) {
            while (!isOver) {
                poll(rack, consumer);
            }
        }
    }

    /** Reads up to the high watermarks, which a transaction that nobody ends would keep it from. */
    private void drain(String rack) {
        String name = "last-" + rack;
        try (var consumer = reader(rack); var uncommitted = consumer(Map.of())) {
            var ends = insist(() -> uncommitted.endOffsets(partitions));
            while (partitions.stream().anyMatch(it -> insist(() -> consumer.position(it)) < ends.get(it))) {
                poll(name, consumer);
            }
            note("drained", "reader", name);
        }
    }

    private KafkaConsumer<Long, byte[]> reader(String rack) {
        var consumer = consumer(Map.of("client.rack", rack, "isolation.level", "read_committed"));
        consumer.assign(partitions);
        partitions.forEach(partition -> consumer.seek(partition, 0));
        return consumer;
    }

    private void poll(String name, KafkaConsumer<Long, byte[]> consumer) {
        try {
            for (var record : consumer.poll(Duration.ofMillis(100))) {
                note("read", "reader", name, "place", new TopicPartition(record.topic(), record.partition()),
                        "offset", record.offset(), "id", idIfIntact(record), "key", record.key(),
                        "is_tombstone", record.value() == null);
            }
        } catch (OffsetOutOfRangeException error) {
            insist(() -> consumer.beginningOffsets(error.partitions())).forEach((partition, start) -> {
                note("reset", "reader", name, "place", partition, "offset", start);
                consumer.seek(partition, start);
            });
        }
    }

    private KafkaConsumer<Long, byte[]> consumer(Map<String, Object> own) {
        var settings = settings(own);
        settings.putAll(Map.of(
                "auto.offset.reset", "none",
                "enable.auto.commit", false,
                "default.api.timeout.ms", 4000,
                "fetch.min.bytes", 16384,
                "fetch.max.wait.ms", 50));
        return new KafkaConsumer<>(settings, new LongDeserializer(), new ByteArrayDeserializer());
    }

    private Map<String, Object> settings(Map<String, Object> own) {
        Map<String, Object> settings = new HashMap<>(TIMINGS);
        settings.put("bootstrap.servers", brokers);
        settings.putAll(own);
        return settings;
    }

    /** A few are large enough to skip the broker's journal. */
    private static byte[] value(long id) {
        var random = new Random(id * 0x9E3779B97F4A7C15L);
        byte[] value = new byte[random.nextInt(400) == 0 ? 80_000 : random.nextInt(400)];
        random.nextBytes(value);
        return value;
    }

    private static Long idIfIntact(ConsumerRecord<Long, byte[]> record) {
        var header = record.headers().lastHeader("id");
        if (header == null || header.value().length != Long.BYTES) {
            return null;
        }
        long id = ByteBuffer.wrap(header.value()).getLong();
        return record.value() == null || Arrays.equals(record.value(), value(id)) ? id : null;
    }

    /** One write for each line, since the harness appends to the file too. */
    private synchronized void note(String event, Object... namesAndValues) {
        var line = new StringBuilder("{\"at_ms\":" + System.currentTimeMillis() + ",\"event\":" + json(event));
        for (int at = 0; at < namesAndValues.length; at += 2) {
            line.append(',').append(json(namesAndValues[at])).append(':').append(json(namesAndValues[at + 1]));
        }
        try {
            history.write(line.append("}\n").toString().getBytes(UTF_8));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    /** The only strings are this program's own words, which need no escapes. */
    private static String json(Object value) {
        if (value instanceof TopicPartition partition) {
            return json(List.of(partition.topic(), partition.partition()));
        }
        if (value instanceof List<?> list) {
            return list.stream().map(Clients::json).collect(Collectors.joining(",", "[", "]"));
        }
        return value instanceof String ? "\"" + value + "\"" : String.valueOf(value);
    }

    /** The harness decides when to give up. */
    private static <T> T insist(Supplier<T> call) {
        while (true) {
            try {
                return call.get();
            } catch (RetriableException error) {
                System.err.println(error);
            }
        }
    }

    private static List<Thread> start(List<String> names, Consumer<String> work) {
        List<Thread> threads = new ArrayList<>();
        names.forEach(name -> threads.add(new Thread(() -> work.accept(name), name)));
        threads.forEach(Thread::start);
        return threads;
    }

    private static void join(List<Thread> threads) throws InterruptedException {
        for (Thread thread : threads) {
            thread.join();
        }
    }
}
