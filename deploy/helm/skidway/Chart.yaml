apiVersion: v2
name: skidway
description: A Kafka-compatible log server
type: application
version: 0.1.0
appVersion: 0.1.0
