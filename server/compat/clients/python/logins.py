"""confluent-kafka, under each of several properties files. src/logins/clients.rs defines the verbs."""

import sys
from pathlib import Path
from threading import Thread
from typing import Any

from confluent_kafka import Consumer, KafkaError, Message, Producer, TopicPartition

VALUE = b"0123456789" * 10_000
REFUSALS = {KafkaError._AUTHENTICATION, KafkaError._SSL}


def send(producer: Producer, topic: str, errors: list[KafkaError]) -> int | None:
    """Gives the record's offset, unless the client is refused."""
    delivered: list[tuple[KafkaError | None, Message]] = []
    producer.produce(
        topic, VALUE, partition=0, on_delivery=lambda *it: delivered.append(it)
    )
    while not delivered:
        producer.poll(0.05)
        if any(error.code() in REFUSALS or "alert" in error.str() for error in errors):
            producer.purge()
            return None
    error, message = delivered[0]
    if error:
        raise RuntimeError(error)
    return message.offset()


def round_trip(settings: dict[str, Any], topic: str) -> str:
    errors: list[KafkaError] = []
    offset = send(Producer({**settings, "error_cb": errors.append}), topic, errors)
    if offset is None:
        return "refused"
    consumer = Consumer({**settings, "group.id": topic, "fetch.wait.max.ms": 10})
    consumer.assign([TopicPartition(topic, 0, offset)])
    message = consumer.poll(60)
    consumer.close()
    return "in" if message and message.value() == VALUE else "damaged"


def stay(settings: dict[str, Any], topic: str) -> None:
    reader = Thread(target=sys.stdin.read)
    reader.start()
    producer = Producer({**settings, "linger.ms": 100})
    while reader.is_alive():
        send(producer, topic, [])


def main(verb: str, topic: str, *files: str) -> None:
    for file in files:
        lines = Path(file).read_text(encoding="utf-8").splitlines()
        settings = dict(line.split("=", 1) for line in lines)
        if verb == "stay":
            stay(settings, topic)
        else:
            print(round_trip(settings, topic))


if __name__ == "__main__":
    main(*sys.argv[1:])
