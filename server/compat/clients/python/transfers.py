"""confluent-kafka's part in src/applications/transfers.rs, which defines the verbs."""

import sys
import time
from collections.abc import Callable
from itertools import count
from threading import Thread

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaException,
    Producer,
    TopicPartition,
)

ACCOUNTS = 6


def insist(call: Callable[[], None]) -> None:
    while True:
        try:
            return call()
        except KafkaException as error:
            if not error.args[0].retriable():
                raise


def transfer(brokers: str, topic: str, run: str, input_reader: Thread) -> None:
    producer = Producer({"bootstrap.servers": brokers, "transactional.id": "python"})
    insist(producer.init_transactions)
    for n in count(1):
        if not input_reader.is_alive():
            return
        is_doomed = n % 5 == 0
        name = f"{run}-{n}{'-doomed' if is_doomed else ''}"
        producer.begin_transaction()
        try:
            producer.produce(topic, f"{name} {-n}", partition=n % ACCOUNTS)
            producer.flush()
            time.sleep(0.02)
            producer.produce(topic, f"{name} {n}", partition=(n + 1) % ACCOUNTS)
            producer.flush()
            if not is_doomed:
                insist(producer.commit_transaction)
                print(name, flush=True)
                continue
        except KafkaException as error:
            # If it is fatal, the abort raises too.
            print(error, file=sys.stderr)
        insist(producer.abort_transaction)


def audit(brokers: str, topic: str, input_reader: Thread) -> None:
    consumer = Consumer(
        {
            "bootstrap.servers": brokers,
            "group.id": "unused",
            "enable.auto.commit": False,
            "isolation.level": "read_committed",
        }
    )
    consumer.assign(
        [TopicPartition(topic, index, OFFSET_BEGINNING) for index in range(ACCOUNTS)]
    )
    while input_reader.is_alive():
        for message in consumer.consume(num_messages=500, timeout=0.1):
            if error := message.error():
                raise KafkaException(error)
            print((message.value() or b"").decode(), flush=True)


if __name__ == "__main__":
    reader = Thread(target=sys.stdin.read, daemon=True)
    reader.start()
    match sys.argv[1:]:
        case ["transfer", brokers, topic, run]:
            transfer(brokers, topic, run, reader)
        case ["audit", brokers, topic]:
            audit(brokers, topic, reader)
        case _:
            sys.exit(__doc__)
