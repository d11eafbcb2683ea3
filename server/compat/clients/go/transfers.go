package main

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// This is franz-go's part in src/applications/transfers.rs, which defines the verbs.

const accounts = 6

func (at target) connectToAll(options ...kgo.Opt) *kgo.Client {
	return must(kgo.NewClient(append(options, kgo.SeedBrokers(strings.Split(at.broker, ",")...))...))
}

func (at target) transfer(untilDone context.Context, run string) {
	ctx := context.Background()
	producer := at.connectToAll(kgo.TransactionalID("go"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer producer.Close()
	for n := 1; untilDone.Err() == nil; n++ {
		name, isDoomed := fmt.Sprintf("%s-%d", run, n), n%5 == 0
		if isDoomed {
			name += "-doomed"
		}
		post := func(account, amount int) error {
			value := fmt.Appendf(nil, "%s %d", name, amount)
			posting := &kgo.Record{Topic: at.topic, Partition: int32(account % accounts), Value: value}
			return producer.ProduceSync(ctx, posting).FirstErr()
		}
		check(producer.BeginTransaction())
		err := post(n, -n)
		if err == nil {
			time.Sleep(20 * time.Millisecond)
			err = post(n+1, n)
		}
		if err == nil && !isDoomed {
			if err = producer.EndTransaction(ctx, kgo.TryCommit); err == nil {
				fmt.Println(name)
				continue
			}
		}
		if err != nil {
			// If it is fatal, the abort fails too.
			log.Print(err)
		}
		check(producer.EndTransaction(ctx, kgo.TryAbort))
	}
}

func (at target) audit(untilDone context.Context) {
	consumer := at.connectToAll(kgo.ConsumeTopics(at.topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer consumer.Close()
	eachRecord(untilDone, consumer, func(posting *kgo.Record) { fmt.Println(string(posting.Value)) })
}
