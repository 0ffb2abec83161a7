package main

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

const redisStream, redisGroup = "bench", "readers"

// redisServer is one stream and one consumer group. To its advantage, acked
// entries are not deleted and the append-only file is never rewritten.
type redisServer struct {
	client *redis.Client
	kill   func()
	batch  int
}

func startRedis(ctx context.Context, program, dir string, load workload) (server, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	address := "127.0.0.1:" + port
	kill, err := launch(ctx, dir, listening(address), program, "--bind", "127.0.0.1", "--port", port, "--dir", dir,
		"--appendonly", "yes", "--appendfsync", "always", "--save", "", "--auto-aof-rewrite-percentage", "0")
	if err != nil {
		return nil, err
	}
	r := &redisServer{kill: kill, batch: load.batch, client: redis.NewClient(&redis.Options{
		Addr: address, PoolSize: load.Producers + load.Consumers + 1, MaxRetries: -1,
		ReadTimeout: time.Minute, WriteTimeout: time.Minute, ReadBufferSize: 256 << 10, WriteBufferSize: 256 << 10,
	})}
	if err := eventually(ctx, func() error { return r.client.XGroupCreateMkStream(ctx, redisStream, redisGroup, "0").Err() }); err != nil {
		r.stop()
		return nil, err
	}
	return r, nil
}

func (r *redisServer) producer(ctx context.Context) (putter, error) {
	pipeline := r.client.Pipeline()
	return func(batch []item) error {
		for _, item := range batch {
			if item.key == "" {
				pipeline.Do(ctx, "XADD", redisStream, "*", "b", item.body)
			} else {
				pipeline.Do(ctx, "XADD", redisStream, "*", "b", item.body, "k", item.key)
			}
		}
		_, err := pipeline.Exec(ctx)
		return err
	}, nil
}

// consume sends each batch's ack and the next read in one round trip, as Millrace does.
func (r *redisServer) consume(ctx context.Context, deliver func([]byte)) error {
	calls := context.WithoutCancel(ctx)
	pipeline := r.client.Pipeline()
	next := &redis.XReadGroupArgs{
		Group: redisGroup, Consumer: rand.Text(), Streams: []string{redisStream, ">"}, Count: int64(r.batch), Block: 100 * time.Millisecond,
	}
	var ids []string
	var body []byte
	for {
		if len(ids) > 0 {
			pipeline.XAck(calls, redisStream, redisGroup, ids...)
		}
		if ctx.Err() != nil {
			_, err := pipeline.Exec(calls)
			return err
		}
		read := pipeline.XReadGroup(calls, next)
		if _, err := pipeline.Exec(calls); err != nil && !errors.Is(err, redis.Nil) {
			return err
		}
		ids = ids[:0]
		for _, stream := range read.Val() {
			for _, message := range stream.Messages {
				text, _ := message.Values["b"].(string) // Anything else counts as damaged.
				body = append(body[:0], text...)
				deliver(body)
				ids = append(ids, message.ID)
			}
		}
	}
}

func (r *redisServer) unacked(ctx context.Context) (int64, error) {
	groups, err := r.client.XInfoGroups(ctx, redisStream).Result()
	if err != nil {
		return 0, err
	}
	return groups[0].Pending + groups[0].Lag, nil
}

func (r *redisServer) stop() {
	r.client.Close()
	r.kill()
}
