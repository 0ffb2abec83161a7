package budget

import (
	"strconv"
	"testing"

	"github.com/millrace/millrace/pkg/store/meter"
	"github.com/millrace/millrace/pkg/wire"
)

// List prices in us-east-1, in dollars for a million, and the latencies that the model assumes.
const (
	writeUnitPrice, readUnitPrice = 0.625, 0.125
	blobPutPrice, blobGetPrice    = 5.0, 0.4
	invokePrice                   = 0.2
	// An HTTP API bills a call for each 512 KB.
	apiPrice, apiStepBytes = 1.0, 512 << 10
	// A second of a 512 MB function on arm64.
	secondPrice = 13.3334 / 2

	rowCallSeconds, blobGetSeconds, blobPutSeconds = 0.005, 0.030, 0.150

	// SQS FIFO takes a send, a receive and a delete for every ten messages.
	sqsCallPrice, sqsCalls, sqsBatch = 0.5, 3, 10
)

func storePrice(c meter.Counts) float64 {
	rowCalls := c.RoundTrips - c.BlobPuts - c.BlobGets
	seconds := float64(rowCalls)*rowCallSeconds + float64(c.BlobGets)*blobGetSeconds + float64(c.BlobPuts)*blobPutSeconds
	return float64(c.WriteUnits)*writeUnitPrice + float64(c.ReadUnits)*readUnitPrice +
		float64(c.BlobPuts)*blobPutPrice + float64(c.BlobGets)*blobGetPrice + seconds*secondPrice
}

// TestModelledPrice prices a million messages of 1 KB that do not compress, from
// put to ack and on until their space is given back. Each put has an idempotency
// key, as the client's do, and each ack rides on the next get.
func TestModelledPrice(t *testing.T) {
	const puts, bodyBytes = 200, 1000
	r := newRig(t)
	for _, batch := range []int{1, 10, 100, 1000} {
		queue := wire.QueueAddress("q" + strconv.Itoa(batch))
		r.queue(queue.Queue, wire.QueueChanges{})
		cost := r.cost(func() {
			var held []wire.Received
			for i := range puts {
				_, err := r.producer.Put(t.Context(), operator, queue, wire.PutRequest{Messages: r.batch(batch, bodyBytes, nil), IdempotencyKey: strconv.Itoa(i)})
				r.must(err)
				held = r.take(queue, batch, held)
			}
			r.get(queue, wire.GetRequest{Ack: receipts(held)})
			producer := r.producer
			r.producer = r.open()
			r.sweep()
			r.producer = producer
		})
		calls := 2 * puts * (invokePrice + apiPrice*float64(batch*bodyBytes/apiStepBytes+1))
		ours, sqs := (storePrice(cost)+calls)/float64(puts*batch), sqsCallPrice*sqsCalls/float64(min(batch, sqsBatch))
		t.Logf("batches of %4d: $%.3f, and on SQS FIFO $%.3f", batch, ours, sqs)
		if batch == wire.MaxBatch && ours > sqs/6 {
			t.Errorf("full batches cost $%.3f, more than a sixth of SQS FIFO's $%.3f", ours, sqs)
		}
	}
}
