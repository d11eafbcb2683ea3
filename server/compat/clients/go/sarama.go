package main

import (
	"context"
	"time"

	"github.com/IBM/sarama"
)

type saramaGo target

func (s saramaGo) produce(codec string, records []record) {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	config.Producer.Partitioner = sarama.NewManualPartitioner
	check(config.Producer.Compression.UnmarshalText([]byte(codec)))
	producer := must(sarama.NewSyncProducer([]string{s.broker}, config))
	check(producer.SendMessages(convert(records, func(r record) *sarama.ProducerMessage {
		return &sarama.ProducerMessage{
			Topic:     s.topic,
			Partition: r.partition,
			Key:       sarama.ByteEncoder(r.key),
			Value:     sarama.ByteEncoder(r.value),
			Headers: convert(r.headers, func(h header) sarama.RecordHeader {
				return sarama.RecordHeader{Key: []byte(h.Key), Value: h.Value}
			}),
		}
	})))
	check(producer.Close())
}

func (s saramaGo) consume(untilDone context.Context, group, name, protocol string) {
	config := sarama.NewConfig()
	config.ClientID = name
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Interval = commitInterval
	config.Consumer.Group.Heartbeat.Interval = heartbeatInterval
	// The default of 10 s is within reach of a busy machine.
	config.Consumer.Group.Session.Timeout = 45 * time.Second
	if protocol == "cooperative" {
		config.Consumer.Group.Rebalance.GroupStrategies = []sarama.BalanceStrategy{
			sarama.NewBalanceStrategyCooperativeSticky(),
		}
	}
	consumer := must(sarama.NewConsumerGroup([]string{s.broker}, group, config))
	// Each eager rebalance ends a call.
	for untilDone.Err() == nil {
		check(consumer.Consume(untilDone, []string{s.topic}, printer{}))
	}
	check(consumer.Close())
}

type printer struct{}

func (printer) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (printer) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (printer) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for m := range claim.Messages() {
		headers := convert(m.Headers, func(h *sarama.RecordHeader) header { return header{string(h.Key), h.Value} })
		record{m.Partition, m.Offset, m.Key, m.Value, headers}.print()
		session.MarkMessage(m, "")
	}
	return nil
}

func (s saramaGo) admin() sarama.ClusterAdmin {
	return must(sarama.NewClusterAdmin([]string{s.broker}, sarama.NewConfig()))
}

func (s saramaGo) create(partitions int, key, value string) {
	settings := map[string]*string{key: &value}
	detail := sarama.TopicDetail{NumPartitions: int32(partitions), ReplicationFactor: 1, ConfigEntries: settings}
	check(s.admin().CreateTopic(s.topic, &detail, false))
}

func (s saramaGo) grow(partitions int) {
	check(s.admin().CreatePartitions(s.topic, int32(partitions), nil, false))
}

func (s saramaGo) configure(key, value string) {
	check(s.admin().AlterConfig(sarama.TopicResource, s.topic, map[string]*string{key: &value}, false))
}

func (s saramaGo) describe(key string) (partitions int, value string) {
	detail := must(s.admin().ListTopics())[s.topic]
	return int(detail.NumPartitions), *detail.ConfigEntries[key]
}

func (s saramaGo) delete() {
	check(s.admin().DeleteTopic(s.topic))
}
