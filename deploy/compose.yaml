# Three nodes on one machine, for trying things out: docker compose --file deploy/compose.yaml up --build
# Clients on the host use localhost:19092, and other containers skidway-1:9092.
name: skidway

x-node: &node
  image: skidway
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt:
    - no-new-privileges:true
    - seccomp=./seccomp.json
  ulimits:
    memlock: 67108864
    nofile: 65536
  stop_grace_period: 1m
  healthcheck:
    test: [CMD, skidway, topic, list]
    interval: 5s
    start_period: 1m

x-settings: &settings
  KAFKA_PROCESS_ROLES: broker,controller
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@skidway-1:9093,2@skidway-2:9093,3@skidway-3:9093
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
  KAFKA_LISTENERS: INTERNAL://:9092,CONTROLLER://:9093,HOST://:19092
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT,HOST:PLAINTEXT
  KAFKA_DEFAULT_REPLICATION_FACTOR: 3
  KAFKA_MIN_INSYNC_REPLICAS: 2
  KAFKA_SKIDWAY_CORES: 1
  KAFKA_SKIDWAY_JOURNAL_BYTES: 32MiB

services:
  skidway-1:
    <<: *node
    pull_policy: build
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      <<: *settings
      KAFKA_NODE_ID: 1
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://skidway-1:9092,HOST://localhost:19092
    ports: ["127.0.0.1:19092:19092", "127.0.0.1:19404:9404"]
    volumes: ["data-1:/var/lib/skidway"]

  skidway-2:
    <<: *node
    environment:
      <<: *settings
      KAFKA_NODE_ID: 2
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://skidway-2:9092,HOST://localhost:29092
    ports: ["127.0.0.1:29092:19092", "127.0.0.1:29404:9404"]
    volumes: ["data-2:/var/lib/skidway"]

  skidway-3:
    <<: *node
    environment:
      <<: *settings
      KAFKA_NODE_ID: 3
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://skidway-3:9092,HOST://localhost:39092
    ports: ["127.0.0.1:39092:19092", "127.0.0.1:39404:9404"]
    volumes: ["data-3:/var/lib/skidway"]

volumes:
  data-1:
  data-2:
  data-3:
