package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/millrace/millrace/integration/serverig"
	"github.com/millrace/millrace/pkg/client"
	"github.com/millrace/millrace/pkg/wire"
)

// site is a serve process that comes back at the same address after a kill.
type site struct {
	*client.Client
	name, parent, address string
	process               *serverig.Process
}

// start runs the broker, with its data in a directory under parent.
func (s *site) start(parent string) error {
	binary, err := serverig.Build()
	if err != nil {
		return err
	}
	process, err := serverig.Launch(binary, filepath.Join(parent, s.name), "--listen", cmp.Or(s.address, "127.0.0.1:0"))
	if err != nil {
		return err
	}
	s.parent, s.process, s.address = parent, process, strings.TrimPrefix(process.URL, "http://")
	s.Client, err = client.New(client.Config{URL: process.URL})
	return err
}

// kill sends SIGKILL.
func (s *site) kill() {
	s.process.Kill()
	s.Close()
}

func (s *site) restart() error {
	s.kill()
	return s.start(s.parent)
}

// await watches a queue's stats until they pass.
func (s *site) await(ctx context.Context, queue wire.Address, what string, passes func(wire.SourceStats) bool) error {
	var last wire.SourceStats
	for ticks := time.Tick(20 * time.Millisecond); ; <-ticks {
		source, err := s.Source(ctx, queue)
		if err != nil {
			return fmt.Errorf("waiting for %s at %s, which last had %+v: %w\n%s", what, s.name, last, err, s.process.Log())
		}
		if last = source.Stats; passes(last) {
			return nil
		}
	}
}
