"""kafka-python as a command. src/clients/program.rs defines the verbs."""

import signal
import sys
from contextlib import suppress
from threading import Thread, get_ident
from typing import Literal

import lines
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.coordinator.assignors.range import RangePartitionAssignor

ASSIGNORS = {"eager": RangePartitionAssignor, "cooperative": CooperativeStickyAssignor}
CODECS: dict[str, Literal["gzip", "snappy", "lz4", "zstd"] | None] = {
    "none": None,
    "gzip": "gzip",
    "snappy": "snappy",
    "lz4": "lz4",
    "zstd": "zstd",
}


def produce(broker: str, topic: str, codec: str) -> None:
    producer = KafkaProducer(bootstrap_servers=broker, compression_type=CODECS[codec])
    deliveries = [
        producer.send(topic, partition=partition, key=key, value=value, headers=headers)
        for partition, key, value, headers in lines.read()
    ]
    producer.flush()
    for delivery in deliveries:
        if not delivery.succeeded():
            raise delivery.exception
    producer.close()


def consume(broker: str, topic: str, group: str, name: str, protocol: str) -> None:
    consumer = KafkaConsumer(
        topic,
        bootstrap_servers=broker,
        group_id=group,
        client_id=name,
        auto_offset_reset="earliest",
        auto_commit_interval_ms=100,
        heartbeat_interval_ms=200,
        partition_assignment_strategy=[ASSIGNORS[protocol]],
    )
    # A poll that times out just as a join ends can lose the assignment, so this blocks.
    with suppress(KeyboardInterrupt):
        interrupt_when_input_ends()
        for record in consumer:
            lines.write(
                record.partition,
                record.offset,
                record.key,
                record.value,
                record.headers,
            )
    consumer.close()


def interrupt_when_input_ends() -> None:
    def watch(thread: int) -> None:
        sys.stdin.read()
        signal.pthread_kill(thread, signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    Thread(target=watch, args=[get_ident()], daemon=True).start()


def administer(broker: str, topic: str, command: list[str]) -> None:
    admin = KafkaAdminClient(bootstrap_servers=broker)
    match command:
        case ["create", partitions, key, value]:
            admin.create_topics(
                {topic: {"num_partitions": int(partitions), "configs": {key: value}}}
            )
        case ["grow", partitions]:
            admin.create_partitions({topic: int(partitions)})
        case ["configure", key, value]:
            resource = ConfigResource(ConfigResourceType.TOPIC, topic, {key: value})
            outcome = admin.alter_configs([resource])["topic"][topic]
            if outcome != "OK":
                sys.exit(outcome)
        case ["describe", key]:
            resource = ConfigResource(ConfigResourceType.TOPIC, topic)
            config = admin.describe_configs([resource])["topic"][topic]
            [description] = admin.describe_topics([topic])
            print(len(description["partitions"]), config[key]["value"])
        case ["delete"]:
            admin.delete_topics([topic])
        case _:
            sys.exit(__doc__)
    admin.close()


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
