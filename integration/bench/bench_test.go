package main

import (
	"bytes"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
)

func TestLedgerNoticesEveryFault(t *testing.T) {
	body := func(producer, number int) []byte { return newLedger(0, 64).appendBody(nil, producer, number) }
	flipped := body(1, 0)
	flipped[40] ^= 1
	for name, test := range map[string]struct {
		delivered [][]byte
		sound     bool
	}{
		"all, in any order":     {[][]byte{body(1, 0), body(0, 1), body(0, 0)}, true},
		"one missing":           {[][]byte{body(0, 0), body(0, 1)}, false},
		"one repeated":          {[][]byte{body(0, 0), body(0, 1), body(1, 0), body(1, 0)}, false},
		"a repeat hides a loss": {[][]byte{body(0, 0), body(0, 0), body(1, 0)}, false},
		"a flipped bit":         {[][]byte{body(0, 0), body(0, 1), flipped}, false},
		"cut short":             {[][]byte{body(0, 0), body(0, 1), body(1, 0)[:10]}, false},
		"never confirmed":       {[][]byte{body(0, 0), body(0, 1), body(1, 1)}, false},
		"an unknown producer":   {[][]byte{body(0, 0), body(0, 1), body(7, 0)}, false},
	} {
		ledger := newLedger(2, 64)
		ledger.confirm(0, 2)
		ledger.confirm(1, 1)
		ledger.close()
		for _, body := range test.delivered {
			ledger.deliver(body)
		}
		if err := ledger.check(); (err == nil) != test.sound {
			t.Errorf("%s: check gave %v", name, err)
		}
	}
}

func TestBodiesHardlyCompress(t *testing.T) {
	ledger := newLedger(1, 1024)
	var batch []byte
	for number := range 1000 {
		batch = ledger.appendBody(batch, 0, number)
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBetterCompression))
	if err != nil {
		t.Fatal(err)
	}
	if size := len(encoder.EncodeAll(batch, nil)); size < len(batch)*8/10 {
		t.Errorf("%d bytes compress to %d", len(batch), size)
	}
}

func TestReportComparesMediansWithTheBestPeer(t *testing.T) {
	result := func(name string, peer bool, rates ...float64) *entrant {
		return &entrant{system: system{name: name, peer: peer}, rates: map[int][]float64{100: rates}}
	}
	var out bytes.Buffer
	err := (&options{Batches: []int{100}}).report(&out, []*entrant{
		result("ours", false, 9000, 3000, 1000), result("slow", true, 500, 500, 8000), result("quick", true, 2000, 1000, 2500),
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range []string{`ours +3,000 +1,000 +9,000 +1.50`, `slow +500 +500 +8,000 +0.25`, `quick +2,000 +1,000 +2,500 +1.00`} {
		if !regexp.MustCompile(row).Match(out.Bytes()) {
			t.Errorf("no row %q in\n%s", row, &out)
		}
	}
}

// The peers are left to make bench, which installs them.
func TestMillraceRunsAddUp(t *testing.T) {
	for _, shape := range []options{{}, {Topic: true, Keys: 50}} {
		shape.Systems, shape.Batches, shape.Dir = []string{"millrace", "millrace-json"}, []int{20}, t.TempDir()
		shape.Duration, shape.Runs, shape.Producers, shape.Consumers, shape.Size = 100*time.Millisecond, 1, 3, 3, 1024
		var out strings.Builder
		if err := shape.run(t.Context(), &out, io.Discard); err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(out.String(), "Go client") || !strings.Contains(out.String(), "plain JSON") {
			t.Errorf("the report lacks a system:\n%s", &out)
		}
	}
}

func TestDeliveryReportComparesMedians(t *testing.T) {
	var out bytes.Buffer
	err := (&options{Batches: []int{100}}).reportDelivery(&out, deliveryResults{
		latencies: latencies{get: []float64{1, 9, 2}, webhook: []float64{30, 2, 3.5}},
		local:     map[int][]float64{100: {4000, 1000, 9000}}, forwarded: map[int][]float64{100: {3000}},
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range []string{`get +2.00 +9.00`, `webhook +3.50 +30.00`, `adds +1.50`, `100 +4,000 +3,000 +0.75`} {
		if !regexp.MustCompile(row).Match(out.Bytes()) {
			t.Errorf("no row %q in\n%s", row, &out)
		}
	}
}

func TestDeliveryRunsAddUp(t *testing.T) {
	shape := options{Delivery: true, Batches: []int{20}, Dir: t.TempDir(), Duration: 100 * time.Millisecond, Runs: 1, Producers: 2, Consumers: 2, Size: 1024}
	if err := shape.run(t.Context(), io.Discard, io.Discard); err != nil {
		t.Fatal(err)
	}
}
