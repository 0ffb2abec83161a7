package main

import (
	"context"
	"fmt"

	"github.com/millrace/millrace/pkg/wire"
)

// story is what befalls the orders.
type story struct {
	office  *site
	laptops []*laptop
	book    *orderBook
}

func (s *story) tell(ctx context.Context) error {
	for _, chapter := range []struct {
		title string
		play  func(context.Context) error
	}{
		{"The links are up. Each laptop takes 5 orders.", s.online},
		{"The links are cut. Each takes 20 more.", s.offline},
		{"South is killed and restarted. Each takes 25 more.", s.killOffline},
		{"North's link is back, but fails as the office confirms a batch. North is killed and restarted.", s.killInDoubt},
		{"Both links are back. The office is killed while its handler works, and restarted.", s.killOffice},
	} {
		fmt.Println(chapter.title)
		if err := chapter.play(ctx); err != nil {
			return err
		}
	}
	for _, laptop := range s.laptops {
		if err := s.book.audit(laptop.name, laptop.taken); err != nil {
			return err
		}
		fmt.Printf("All %d orders of %s reached the office once, and were handled in order.\n", laptop.taken, laptop.name)
	}
	return nil
}

func (s *story) online(ctx context.Context) error {
	if err := s.takeOrders(ctx, 5); err != nil {
		return err
	}
	return s.settle(ctx)
}

func (s *story) offline(ctx context.Context) error {
	for _, laptop := range s.laptops {
		laptop.link.cut()
	}
	if err := s.takeOrders(ctx, 20); err != nil {
		return err
	}
	for _, laptop := range s.laptops {
		if err := laptop.await(ctx, outbox, "a targetError", func(stats wire.SourceStats) bool { return stats.TargetError != "" }); err != nil {
			return err
		}
	}
	return s.show(ctx)
}

func (s *story) killOffline(ctx context.Context) error {
	if err := s.laptops[1].restart(); err != nil {
		return err
	}
	if err := s.takeOrders(ctx, 25); err != nil {
		return err
	}
	return s.show(ctx)
}

// killInDoubt leaves north unable to know that the office has its batch, so it must send it again.
func (s *story) killInDoubt(ctx context.Context) error {
	north := s.laptops[0]
	if err := wait(ctx, north.link.restoreUntilReply(), "north to send a batch"); err != nil {
		return err
	}
	return north.restart()
}

func (s *story) killOffice(ctx context.Context) error {
	// The handler stops in the middle of a batch, and the office dies before it can answer.
	reached, resume := s.book.pauseAt("south", 8)
	for _, laptop := range s.laptops {
		laptop.link.restore()
	}
	err := wait(ctx, reached, "the handler to reach south's backlog")
	if err == nil {
		err = s.office.restart()
	}
	if resume(); err != nil {
		return err
	}
	return s.settle(ctx)
}

func (s *story) takeOrders(ctx context.Context, count int) error {
	for _, laptop := range s.laptops {
		if err := laptop.take(ctx, count); err != nil {
			return err
		}
	}
	return nil
}

// settle waits until no broker holds an order.
func (s *story) settle(ctx context.Context) error {
	empty := func(stats wire.SourceStats) bool { return stats.Depth == 0 }
	for _, laptop := range s.laptops {
		if err := laptop.await(ctx, outbox, "an empty queue", empty); err != nil {
			return err
		}
	}
	if err := s.office.await(ctx, orders, "an empty queue", empty); err != nil {
		return err
	}
	return s.show(ctx)
}

func (s *story) show(ctx context.Context) error {
	for _, laptop := range s.laptops {
		source, err := laptop.Source(ctx, outbox)
		if err != nil {
			return err
		}
		fmt.Printf("  %s: %2d taken, %2d on the laptop, %2d handled\n", laptop.name, laptop.taken, source.Stats.Depth, s.book.count(laptop.name))
	}
	return nil
}

func wait(ctx context.Context, signal <-chan struct{}, what string) error {
	select {
	case <-signal:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for %s: %w", what, ctx.Err())
	}
}
