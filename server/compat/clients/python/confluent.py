"""confluent-kafka as a command. src/clients/program.rs defines the verbs."""

import sys
from threading import Thread

import lines
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer
from confluent_kafka.admin import (  # type: ignore[attr-defined]  # It has no __all__.
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
)
from confluent_kafka.cimpl import NewPartitions, NewTopic

PROTOCOLS = {
    "eager": {"heartbeat.interval.ms": "200"},
    "cooperative": {
        "heartbeat.interval.ms": "200",
        "partition.assignment.strategy": "cooperative-sticky",
    },
    "consumer": {"group.protocol": "consumer"},
}


def produce(broker: str, topic: str, codec: str) -> None:
    def check(error: KafkaError | None, _message: Message) -> None:
        if error:
            raise KafkaException(error)

    producer = Producer({"bootstrap.servers": broker, "compression.type": codec})
    for partition, key, value, headers in lines.read():
        producer.produce(
            topic,
            partition=partition,
            key=key,
            value=value,
            headers=[*headers],
            on_delivery=check,
        )
    producer.flush()


def consume(broker: str, topic: str, group: str, name: str, protocol: str) -> None:
    consumer = Consumer(
        {
            "bootstrap.servers": broker,
            "group.id": group,
            "client.id": name,
            "auto.offset.reset": "earliest",
            "auto.commit.interval.ms": 100,
            "check.crcs": True,
            **PROTOCOLS[protocol],
        }
    )
    consumer.subscribe([topic])
    input_reader = Thread(target=sys.stdin.read, daemon=True)
    input_reader.start()
    while input_reader.is_alive():
        for message in consumer.consume(num_messages=500, timeout=0.1):
            if error := message.error():
                raise KafkaException(error)
            lines.write(
                message.partition(),
                message.offset(),
                message.key(),
                message.value(),
                dict(message.headers() or []).items(),
            )
    consumer.close()


def administer(broker: str, topic: str, command: list[str]) -> None:
    admin = AdminClient({"bootstrap.servers": broker})
    resource = ConfigResource(ConfigResource.Type.TOPIC, topic)
    match command:
        case ["create", partitions, key, value]:
            new = NewTopic(topic, int(partitions), config={key: value})
            admin.create_topics([new])[topic].result()
        case ["grow", partitions]:
            more = NewPartitions(topic, int(partitions))
            admin.create_partitions([more])[topic].result()
        case ["configure", key, value]:
            entry = ConfigEntry(key, value, incremental_operation=AlterConfigOpType.SET)
            resource.add_incremental_config(entry)
            admin.incremental_alter_configs([resource])[resource].result()
        case ["describe", key]:
            config = admin.describe_configs([resource])[resource].result()
            print(len(admin.list_topics().topics[topic].partitions), config[key].value)
        case ["delete"]:
            admin.delete_topics([topic])[topic].result()
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["produce", *arguments]:
            produce(*arguments)
        case ["consume", *arguments]:
            consume(*arguments)
        case [verb, broker, topic, *arguments]:
            administer(broker, topic, [verb, *arguments])
        case _:
            sys.exit(__doc__)
