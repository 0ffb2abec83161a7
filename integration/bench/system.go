package main

import "context"

// system is one column of the comparison.
type system struct {
	name string
	// durability says what a confirmation means.
	durability string
	peer       bool
	// apis are its ways to put a batch.
	apis    []string
	install func(ctx context.Context, tools string) (program, error)
	start   starter
}

// starter runs a server on an empty directory, and sets up one source in it.
type starter func(ctx context.Context, program, dir string, load workload) (server, error)

// server is a running system. Each producer and consumer has its own connection.
type server interface {
	// producer returns a function that puts a batch and waits for its confirmation.
	producer(ctx context.Context) (putter, error)
	// consume hands each body to deliver and acks it, until ctx ends. It sends
	// its last acks before it returns.
	consume(ctx context.Context, deliver func(body []byte)) error
	// unacked is how many messages the server has not seen acked.
	unacked(ctx context.Context) (int64, error)
	stop()
}

type putter func(batch []item) error

// item is one message. Its body is good only until the put returns.
type item struct {
	key  string
	body []byte
}

var natsAPIs = []string{natsAsync, natsAtomic, natsFast}

var systems = []system{
	{name: "millrace", durability: "fsync", apis: []string{"Go client"}, install: buildMillrace, start: startMillrace},
	{name: "millrace-json", durability: "fsync", apis: []string{"plain JSON"}, install: buildMillrace, start: startMillraceJSON},
	{name: "redis", durability: "fsync", peer: true, apis: []string{"pipelined XADD"}, install: installRedis, start: startRedis},
	{name: "nats", durability: "no fsync", peer: true, apis: natsAPIs, install: installNATS, start: natsStarter("")},
	{name: "nats-fsync", durability: "fsync", peer: true, apis: natsAPIs, install: installNATS, start: natsStarter("sync_interval: always")},
}
