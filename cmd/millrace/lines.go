package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/millrace/millrace/pkg/client"
	"github.com/millrace/millrace/pkg/wire"
)

// lines yields each line of in without its LF or CRLF. A line is good until the
// next. One that an error cut short is not yielded.
func lines(in io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		reader := bufio.NewReaderSize(withoutMark(in), wire.MaxRequestBytes)
		for number := 1; ; number++ {
			line, err := reader.ReadSlice('\n')
			switch {
			case err == nil:
				if !yield(bytes.TrimSuffix(line[:len(line)-1], []byte("\r")), nil) {
					return
				}
				continue
			case errors.Is(err, bufio.ErrBufferFull):
				yield(nil, fmt.Errorf("line %d is longer than the limit of %d bytes: shorten it, or check that lines end in LF or CRLF",
					number, wire.MaxRequestBytes))
			case !errors.Is(err, io.EOF):
				yield(nil, err)
			case len(line) > 0:
				yield(line, nil)
			}
			return
		}
	}
}

// putLines stops at the first failure, so what is stored is always the input's start.
func (c *putCommand) putLines(ctx context.Context, console *console, broker *client.Client, template wire.Message) error {
	file, err := console.open(cmp.Or(c.File, "-"))
	if err != nil {
		return err
	}
	defer file.Close()
	put := c.streamLines
	if c.IdempotencyKey != "" {
		put = c.putLinesOnce
	}
	stored, err := put(ctx, broker, template, file)
	if err != nil {
		return fmt.Errorf("stopped at line %d, with %s confirmed before it: %w", stored+1, counted(stored, "line"), err)
	}
	return console.say("put %s", counted(stored, "message"))
}

// streamLines sends each line as soon as the put before it is confirmed.
func (c *putCommand) streamLines(ctx context.Context, broker *client.Client, template wire.Message, in io.Reader) (stored int64, err error) {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	var refused error
	producer := broker.NewProducer(c.Destination.address, client.ProducerOptions{
		StopOnError: true,
		OnError: func(_ wire.Message, err error) {
			refused = cmp.Or(refused, err)
			stop()
		},
	})
	for template.Body, err = range lines(interruptible(reading, in)) {
		if err == nil {
			err = producer.Send(reading, template)
		}
		if err != nil {
			break
		}
	}
	// Even after a signal, wait to learn how far the input got.
	closed := producer.Close(context.WithoutCancel(ctx))
	return producer.Confirmed(), cmp.Or(refused, err, closed)
}

// putLinesOnce sends only full batches, each under a key of its own, so that a
// second run makes the same puts.
func (c *putCommand) putLinesOnce(ctx context.Context, broker *client.Client, template wire.Message, in io.Reader) (stored int64, err error) {
	var batch client.Batch
	send := func() error {
		key := fmt.Sprintf("%s/%d", c.IdempotencyKey, stored+1)
		confirmations, err := broker.PutOnce(ctx, c.Destination.address, key, batch.Messages...)
		if err == nil {
			stored, batch = stored+int64(len(confirmations)), client.Batch{}
		}
		return err
	}
	for line, err := range lines(interruptible(ctx, in)) {
		if err != nil {
			return stored, err
		}
		template.Body = bytes.Clone(line)
		for !batch.Add(template) {
			if err := send(); err != nil {
				return stored, err
			}
		}
	}
	if len(batch.Messages) > 0 {
		err = send()
	}
	return stored, err
}
