// Three Go clients as one command, whose first argument names the client.
// src/clients/program.rs defines the verbs.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"time"
)

const (
	commitInterval    = 100 * time.Millisecond
	heartbeatInterval = 200 * time.Millisecond
)

// A client does one verb. Any error ends the program.
type client interface {
	produce(codec string, records []record)
	consume(untilDone context.Context, group, name, protocol string)
	create(partitions int, key, value string)
	grow(partitions int)
	configure(key, value string)
	describe(key string) (partitions int, value string)
	delete()
}

type target struct{ broker, topic string }

func main() {
	name, verb, at, args := os.Args[1], os.Args[2], target{os.Args[3], os.Args[4]}, os.Args[5:]
	c := map[string]client{"franz-go": franzGo(at), "sarama": saramaGo(at), "kafka-go": kafkaGo(at)}[name]
	switch verb {
	case "produce":
		c.produce(args[0], readRecords())
	case "consume":
		c.consume(untilInputEnds(), args[0], args[1], args[2])
	case "create":
		c.create(must(strconv.Atoi(args[0])), args[1], args[2])
	case "grow":
		c.grow(must(strconv.Atoi(args[0])))
	case "configure":
		c.configure(args[0], args[1])
	case "describe":
		fmt.Println(c.describe(args[0]))
	case "delete":
		c.delete()
	case "transfer":
		at.transfer(untilInputEnds(), args[0])
	case "audit":
		at.audit(untilInputEnds())
	default:
		log.Fatalf("unknown verb %s", verb)
	}
}

func untilInputEnds() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		must(io.Copy(io.Discard, os.Stdin))
		cancel()
	}()
	return ctx
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
