package main

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

type franzGo target

func (f franzGo) connect(options ...kgo.Opt) *kgo.Client {
	return must(kgo.NewClient(append(options, kgo.SeedBrokers(f.broker))...))
}

func (f franzGo) produce(codec string, records []record) {
	codecs := map[string]kgo.CompressionCodec{
		"none":   kgo.NoCompression(),
		"gzip":   kgo.GzipCompression(),
		"snappy": kgo.SnappyCompression(),
		"lz4":    kgo.Lz4Compression(),
		"zstd":   kgo.ZstdCompression(),
	}
	producer := f.connect(
		kgo.AllowAutoTopicCreation(),
		kgo.ProducerBatchCompression(codecs[codec]),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
	)
	defer producer.Close()
	messages := convert(records, func(r record) *kgo.Record {
		headers := convert(r.headers, func(h header) kgo.RecordHeader { return h })
		return &kgo.Record{Topic: f.topic, Partition: r.partition, Key: r.key, Value: r.value, Headers: headers}
	})
	check(producer.ProduceSync(context.Background(), messages...).FirstErr())
}

func (f franzGo) consume(untilDone context.Context, group, name, protocol string) {
	protocols := map[string]kgo.Opt{
		"eager":       kgo.Balancers(kgo.RangeBalancer()),
		"cooperative": kgo.Balancers(kgo.CooperativeStickyBalancer()),
		"consumer":    kgo.ServerSideBalancer(),
	}
	consumer := f.connect(
		kgo.ConsumeTopics(f.topic),
		kgo.ConsumerGroup(group),
		kgo.ClientID(name),
		kgo.AutoCommitInterval(commitInterval),
		kgo.HeartbeatInterval(heartbeatInterval),
		protocols[protocol],
	)
	defer consumer.Close()
	eachRecord(untilDone, consumer, func(m *kgo.Record) {
		headers := convert(m.Headers, func(h kgo.RecordHeader) header { return h })
		record{m.Partition, m.Offset, m.Key, m.Value, headers}.print()
	})
}

func eachRecord(untilDone context.Context, consumer *kgo.Client, take func(*kgo.Record)) {
	for {
		fetches := consumer.PollFetches(untilDone)
		if untilDone.Err() != nil {
			return
		}
		check(fetches.Err())
		fetches.EachRecord(take)
	}
}

func (f franzGo) admin() *kadm.Client {
	return kadm.NewClient(f.connect())
}

func (f franzGo) create(partitions int, key, value string) {
	must(f.admin().CreateTopic(context.Background(), int32(partitions), -1, map[string]*string{key: &value}, f.topic))
}

func (f franzGo) grow(partitions int) {
	check(must(f.admin().UpdatePartitions(context.Background(), partitions, f.topic)).Error())
}

func (f franzGo) configure(key, value string) {
	change := []kadm.AlterConfig{{Name: key, Value: &value}}
	check(must(f.admin().AlterTopicConfigs(context.Background(), change, f.topic))[0].Err)
}

func (f franzGo) describe(key string) (partitions int, value string) {
	admin := f.admin()
	for _, config := range must(admin.DescribeTopicConfigs(context.Background(), f.topic))[0].Configs {
		if config.Key == key {
			value = config.MaybeValue()
		}
	}
	return len(must(admin.ListTopics(context.Background()))[f.topic].Partitions), value
}

func (f franzGo) delete() {
	must(f.admin().DeleteTopic(context.Background(), f.topic))
}
