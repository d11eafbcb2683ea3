"""confluent-kafka as a command. src/clients.rs defines the lines it reads and writes.

produce BROKER TOPIC CODEC    from standard input
consume BROKER TOPIC          to standard output
"""

import sys

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
)

NULL = "NULL"


def produce(broker: str, topic: str, codec: str) -> None:
    def check(error: KafkaError | None, _message: Message) -> None:
        if error:
            raise KafkaException(error)

    producer = Producer({"bootstrap.servers": broker, "compression.type": codec})
    for line in sys.stdin:
        partition, _offset, key, value, headers = line.rstrip("\n").split("\t")
        producer.produce(
            topic,
            partition=int(partition),
            key=None if key == NULL else key,
            value=None if value == NULL else value,
            headers=[header(field) for field in headers.split(",")],
            on_delivery=check,
        )
    producer.flush()


def header(field: str) -> tuple[str, str]:
    name, value = field.split("=")
    return name, value


def consume(broker: str, topic: str) -> None:
    consumer = Consumer(
        {
            "bootstrap.servers": broker,
            # The binding demands a group, but `assign` never joins it.
            "group.id": "unused",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "check.crcs": True,
        }
    )
    unfinished = set(consumer.list_topics(topic).topics[topic].partitions)
    consumer.assign([TopicPartition(topic, p, OFFSET_BEGINNING) for p in unfinished])
    while unfinished:
        message = consumer.poll()
        if message is None:
            continue
        error = message.error()
        if error is None:
            headers = dict(message.headers() or [])
            print(
                message.partition(),
                message.offset(),
                text(message.key()),
                text(message.value()),
                ",".join(f"{name}={text(value)}" for name, value in headers.items()),
                sep="\t",
            )
        elif error.code() == KafkaError._PARTITION_EOF:
            unfinished.discard(message.partition())
        else:
            raise KafkaException(error)
    consumer.close()


def text(field: bytes | str | None) -> str:
    if isinstance(field, bytes):
        return field.decode()
    return NULL if field is None else field


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["produce", broker, topic, codec]:
            produce(broker, topic, codec)
        case ["consume", broker, topic]:
            consume(broker, topic)
        case _:
            sys.exit(__doc__)
