package sim

import (
	"math"
	"math/rand/v2"
	"time"
)

// dice is a run's only source of chance.
type dice struct{ *rand.Rand }

func newDice(seed uint64) *dice {
	const stream = 0x9e3779b97f4a7c15
	return &dice{rand.New(rand.NewPCG(seed*stream, stream))}
}

func (d *dice) chance(p float64) bool { return p > 0 && d.Float64() < p }

// between includes both ends.
func (d *dice) between(least, most int) int { return least + d.IntN(most-least+1) }

// spread makes each order of magnitude equally likely.
func (d *dice) spread(least, most float64) float64 { return least * math.Pow(most/least, d.Float64()) }

func (d *dice) span(least, most time.Duration) time.Duration {
	return time.Duration(d.spread(float64(least), float64(most)))
}

// upTo is more than zero, so that time moves on.
func (d *dice) upTo(most time.Duration) time.Duration {
	return 1 + time.Duration(d.Int64N(int64(most)))
}

// sometimes is zero, or with probability p a rate between the two.
func (d *dice) sometimes(p, least, most float64) float64 {
	if !d.chance(p) {
		return 0
	}
	const readable = 1000
	return math.Round(d.spread(least, most)*readable) / readable
}

func pick[T any](d *dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// action is something that a client may do, and how much it likes to.
type action struct {
	weight float64
	do     func()
}

// choose does one of the actions, or none if all have weight zero.
func (d *dice) choose(actions ...action) {
	total := 0.0
	for _, a := range actions {
		total += a.weight
	}
	roll := d.Float64() * total
	for _, a := range actions {
		if roll -= a.weight; roll < 0 {
			a.do()
			return
		}
	}
}
