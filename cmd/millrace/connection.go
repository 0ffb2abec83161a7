package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/millrace/millrace/pkg/client"
)

// firstContact gives a broker that is just starting time to listen, and is
// short enough that a wrong URL shows quickly.
const firstContact = 2 * time.Second

// connection is the flags that every command takes.
type connection struct {
	URL      string `env:"MILLRACE_URL" placeholder:"URL" help:"The broker: else that of the saved login, else http://127.0.0.1:7420."`
	APIKey   string `name:"api-key" env:"MILLRACE_KEY" placeholder:"SECRET" help:"An API key. Prefer the variable: other users can see flags."`
	CACert   string `name:"ca-cert" env:"MILLRACE_CA_CERT" placeholder:"FILE" help:"Trust these PEM certificates instead of the system's."`
	RetryFor span   `default:"30s" placeholder:"30s" help:"How long to retry a call that fails."`
}

func (c *connection) connect() (*client.Client, error) {
	config, err := c.config()
	if err != nil {
		return nil, err
	}
	return client.New(config)
}

func (c *connection) config() (config client.Config, err error) {
	const never = -1
	config = client.Config{URL: c.URL, Key: c.APIKey, RetryFor: cmp.Or(time.Duration(c.RetryFor), never), FirstContact: firstContact}
	if c.URL == "" || c.APIKey == "" {
		saved, err := loadProfile()
		if err != nil {
			return config, err
		}
		config.URL = cmp.Or(c.URL, saved.URL)
		// A saved key goes to the broker that it was minted for, and to no other.
		if saved.URL != "" && strings.TrimRight(config.URL, "/") == strings.TrimRight(saved.URL, "/") {
			config.Key = cmp.Or(c.APIKey, saved.Key)
		}
	}
	if c.CACert == "" {
		return config, nil
	}
	certificates, err := os.ReadFile(c.CACert)
	if err != nil {
		return config, fmt.Errorf("--ca-cert: %w", err)
	}
	config.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
	if !config.TLS.RootCAs.AppendCertsFromPEM(certificates) {
		return config, fmt.Errorf("--ca-cert: %s holds no certificate: give one in PEM form", c.CACert)
	}
	return config, nil
}
