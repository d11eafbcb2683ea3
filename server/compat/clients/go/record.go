package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
)

const null = "NULL"

// A record is one line of standard input or output. src/clients/line.rs defines the format.
type record struct {
	partition  int32
	offset     int64
	key, value []byte
	headers    []header
}

type header = struct {
	Key   string
	Value []byte
}

func readRecords() (records []record) {
	for line := range strings.Lines(string(must(io.ReadAll(os.Stdin)))) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		r := record{partition: int32(must(strconv.Atoi(fields[0]))), key: nullable(fields[2]), value: nullable(fields[3])}
		for pair := range strings.SplitSeq(fields[4], ",") {
			name, value, _ := strings.Cut(pair, "=")
			r.headers = append(r.headers, header{name, []byte(value)})
		}
		records = append(records, r)
	}
	return records
}

func (r record) print() {
	headers := convert(r.headers, func(h header) []byte { return fmt.Appendf(nil, "%s=%s", h.Key, h.Value) })
	fmt.Printf("%d\t%d\t%s\t%s\t%s\n", r.partition, r.offset, text(r.key), text(r.value), bytes.Join(headers, []byte(",")))
}

func nullable(field string) []byte {
	if field == null {
		return nil
	}
	return []byte(field)
}

func text(field []byte) string {
	if field == nil {
		return null
	}
	return string(field)
}

func convert[From, To any](items []From, each func(From) To) (converted []To) {
	for _, item := range items {
		converted = append(converted, each(item))
	}
	return converted
}
