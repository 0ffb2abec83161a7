package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	"github.com/millrace/millrace/integration/serverig"
)

const (
	natsModule   = "github.com/nats-io/nats-server/v2@v2.15.3"
	redisPackage = "redis-server=8.8"
)

// program is an installed server.
type program struct{ path, version string }

func buildMillrace(context.Context, string) (program, error) {
	path, err := serverig.Build()
	return program{path: path, version: "this tree"}, err
}

func installNATS(ctx context.Context, tools string) (program, error) {
	install := exec.CommandContext(ctx, "go", "install", natsModule)
	install.Env = append(os.Environ(), "GOBIN="+filepath.Join(tools, "bin"))
	if output, err := install.CombinedOutput(); err != nil {
		return program{}, fmt.Errorf("installing NATS: %w: check the Go module proxy, or leave it out of --systems\n%s", err, output)
	}
	return describe(ctx, filepath.Join(tools, "bin", "nats-server"))
}

func installRedis(ctx context.Context, tools string) (program, error) {
	prefix := filepath.Join(tools, "redis")
	path := filepath.Join(prefix, "bin", "redis-server")
	if _, err := os.Stat(path); err == nil {
		return describe(ctx, path)
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		if path, err = exec.LookPath("redis-server"); err != nil {
			return program{}, errors.New("neither micromamba nor redis-server is on PATH: " +
				"install one (apt install redis-server, or brew install redis), or leave redis out of --systems")
		}
		return describe(ctx, path)
	}
	install := exec.CommandContext(ctx, "micromamba", "create", "-y", "-q", "-p", prefix, "--override-channels", "-c", "conda-forge", redisPackage)
	if output, err := install.CombinedOutput(); err != nil {
		return program{}, fmt.Errorf("installing Redis: %w: check that conda-forge is reachable, or leave redis out of --systems\n%s", err, output)
	}
	return describe(ctx, path)
}

var versionNumber = regexp.MustCompile(`\d+\.\d+\.\d+`)

func describe(ctx context.Context, path string) (program, error) {
	output, err := exec.CommandContext(ctx, path, "--version").Output()
	if err != nil {
		return program{}, fmt.Errorf("%s does not run: %w: remove it and try again", path, err)
	}
	return program{path: path, version: string(versionNumber.Find(output))}, nil
}

// freePort finds a loopback port for a peer.
func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, err
}

// launch starts a peer and waits until ready passes. It returns what kills the peer.
func launch(ctx context.Context, dir string, ready func() error, path string, args ...string) (kill func(), err error) {
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	command := exec.Command(path, args...)
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		return nil, err
	}
	kill = func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	}
	if err := eventually(ctx, ready); err != nil {
		kill()
		output, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("%s did not start: %w\n%s", filepath.Base(path), err, output)
	}
	return kill, nil
}

// listening is a readiness check for launch.
func listening(address string) func() error {
	return func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}
