package main

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/millrace/millrace/pkg/store"
	"github.com/millrace/millrace/pkg/store/awsstore"
	"github.com/millrace/millrace/pkg/store/embedded"
)

const defaultDataDir = "./millrace-data"

// storageFlags choose the driver.
type storageFlags struct {
	Data   string `placeholder:"DIR" xor:"store" help:"Directory of the embedded store (default ./millrace-data)."`
	Table  string `placeholder:"NAME" xor:"store" and:"aws" help:"DynamoDB table of the AWS store."`
	Bucket string `placeholder:"NAME" and:"aws" help:"S3 bucket of the AWS store."`
}

// storage is an open store.
type storage struct {
	store store.Store
	// local is the same store if it is the embedded one, and otherwise nil.
	local *embedded.Store
}

func (f storageFlags) onAWS() bool { return f.Table != "" || f.Bucket != "" }

func (f storageFlags) dir() string { return cmp.Or(f.Data, defaultDataDir) }

func (f storageFlags) open(ctx context.Context, logger *slog.Logger) (storage, error) {
	if f.onAWS() {
		remote, err := awsstore.Open(ctx, f.Table, f.Bucket)
		return storage{store: remote}, err
	}
	local, err := embedded.Open(f.dir(), embedded.Options{Logger: logger})
	return storage{store: local, local: local}, err
}

func (s storage) close() error {
	if s.local == nil {
		return nil
	}
	return s.local.Close()
}
