package main

import (
	"context"
	"errors"
	"time"

	"github.com/segmentio/kafka-go"
)

type kafkaGo target

func (k kafkaGo) produce(codec string, records []record) {
	writer := kafka.Writer{
		Addr:                   kafka.TCP(k.broker),
		Topic:                  k.topic,
		AllowAutoTopicCreation: true,
		RequiredAcks:           kafka.RequireAll,
		Balancer:               kafka.BalancerFunc(func(m kafka.Message, _ ...int) int { return m.Partition }),
	}
	check(writer.Compression.UnmarshalText([]byte(codec)))
	messages := convert(records, func(r record) kafka.Message {
		headers := convert(r.headers, func(h header) kafka.Header { return h })
		return kafka.Message{Partition: int(r.partition), Key: r.key, Value: r.value, Headers: headers}
	})
	// The writer asks for a missing topic to be created, and leaves the retry to its caller.
	err := writer.WriteMessages(context.Background(), messages...)
	for errors.Is(err, kafka.UnknownTopicOrPartition) || errors.Is(err, kafka.LeaderNotAvailable) {
		time.Sleep(100 * time.Millisecond)
		err = writer.WriteMessages(context.Background(), messages...)
	}
	check(err)
	check(writer.Close())
}

func (k kafkaGo) consume(untilDone context.Context, group, name, _ string) {
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers:           []string{k.broker},
		Topic:             k.topic,
		GroupID:           group,
		Dialer:            &kafka.Dialer{ClientID: name},
		CommitInterval:    commitInterval,
		HeartbeatInterval: heartbeatInterval,
		// A reader finishes its fetch before it rejoins or leaves.
		MaxWait: time.Second,
	})
	for {
		m, err := reader.ReadMessage(untilDone)
		if untilDone.Err() != nil {
			break
		}
		check(err)
		headers := convert(m.Headers, func(h kafka.Header) header { return h })
		record{int32(m.Partition), m.Offset, m.Key, m.Value, headers}.print()
	}
	check(reader.Close())
}

func (k kafkaGo) admin() *kafka.Client {
	return &kafka.Client{Addr: kafka.TCP(k.broker)}
}

func (k kafkaGo) create(partitions int, key, value string) {
	request := kafka.CreateTopicsRequest{Topics: []kafka.TopicConfig{{
		Topic:             k.topic,
		NumPartitions:     partitions,
		ReplicationFactor: 1,
		ConfigEntries:     []kafka.ConfigEntry{{ConfigName: key, ConfigValue: value}},
	}}}
	check(must(k.admin().CreateTopics(context.Background(), &request)).Errors[k.topic])
}

func (k kafkaGo) grow(partitions int) {
	request := kafka.CreatePartitionsRequest{
		Topics: []kafka.TopicPartitionsConfig{{Name: k.topic, Count: int32(partitions)}},
	}
	check(must(k.admin().CreatePartitions(context.Background(), &request)).Errors[k.topic])
}

func (k kafkaGo) configure(key, value string) {
	request := kafka.IncrementalAlterConfigsRequest{Resources: []kafka.IncrementalAlterConfigsRequestResource{{
		ResourceType: kafka.ResourceTypeTopic,
		ResourceName: k.topic,
		Configs:      []kafka.IncrementalAlterConfigsRequestConfig{{Name: key, Value: value}},
	}}}
	check(must(k.admin().IncrementalAlterConfigs(context.Background(), &request)).Resources[0].Error)
}

func (k kafkaGo) describe(key string) (partitions int, value string) {
	metadata := must(k.admin().Metadata(context.Background(), &kafka.MetadataRequest{Topics: []string{k.topic}}))
	request := kafka.DescribeConfigsRequest{Resources: []kafka.DescribeConfigRequestResource{
		{ResourceType: kafka.ResourceTypeTopic, ResourceName: k.topic, ConfigNames: []string{key}},
	}}
	resource := must(k.admin().DescribeConfigs(context.Background(), &request)).Resources[0]
	check(resource.Error)
	return len(metadata.Topics[0].Partitions), resource.ConfigEntries[0].ConfigValue
}

func (k kafkaGo) delete() {
	request := kafka.DeleteTopicsRequest{Topics: []string{k.topic}}
	check(must(k.admin().DeleteTopics(context.Background(), &request)).Errors[k.topic])
}
