import java.io.FileInputStream;
import java.io.FileReader;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.security.GeneralSecurityException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.time.Duration;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.AuthenticationException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Kafka's Java client, under each of several properties files. src/logins/clients.rs defines the verbs. */
public final class Logins {
    private static final String VALUE = "0123456789".repeat(10_000);

    private Logins() {}

    public static void main(String[] args) throws Exception {
        for (String file : List.of(args).subList(2, args.length)) {
            switch (args[0]) {
                case "subject" -> System.out.println(subject(file));
                case "stay" -> stay(settings(file), args[1]);
                default -> System.out.println(roundTrip(settings(file), args[1]));
            }
        }
    }

    private static Properties settings(String file) throws IOException {
        var settings = new Properties();
        try (var reader = new FileReader(file, StandardCharsets.UTF_8)) {
            settings.load(reader);
        }
        return settings;
    }

    private static String subject(String file) throws IOException, GeneralSecurityException {
        try (var input = new FileInputStream(file)) {
            var certificate = (X509Certificate) CertificateFactory.getInstance("X.509").generateCertificate(input);
            return certificate.getSubjectX500Principal().getName();
        }
    }

    private static String roundTrip(Properties settings, String topic) throws ExecutionException, InterruptedException {
        var partition = new TopicPartition(topic, 0);
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
                var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.partitionsFor(topic);
            long offset = producer.send(new ProducerRecord<>(topic, 0, null, VALUE)).get().offset();
            consumer.assign(List.of(partition));
            consumer.seek(partition, offset);
            var record = consumer.poll(Duration.ofMinutes(1)).iterator().next();
            return VALUE.equals(record.value()) ? "in" : "damaged";
        } catch (AuthenticationException refusal) {
            return "refused";
        }
    }

    private static void stay(Properties settings, String topic) throws ExecutionException, InterruptedException {
        var inputEnded = CompletableFuture.runAsync(() -> new java.util.Scanner(System.in).hasNext());
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            while (!inputEnded.isDone()) {
                producer.send(new ProducerRecord<>(topic, "stay")).get();
            }
        }
    }
}
