package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/millrace/millrace/pkg/login"
)

// profile is a saved login.
type profile struct {
	URL string `json:"url"`
	Key string `json:"key"`
}

func profilePath() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "millrace", "profile.json"), err
}

// loadProfile returns the zero profile if none is saved.
func loadProfile() (saved profile, err error) {
	path, homeless := profilePath()
	if homeless != nil {
		return saved, nil
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return saved, nil
	}
	if err != nil {
		return saved, fmt.Errorf("reading the saved login: %w", err)
	}
	if json.Unmarshal(text, &saved) != nil { // The decoder's error could quote the secret.
		return saved, fmt.Errorf("the saved login in %s is damaged: run `millrace login` again, or `millrace logout`", path)
	}
	return saved, nil
}

type loginCommand struct {
	Stack string `required:"" placeholder:"NAME" help:"The CloudFormation stack of the deployment. Your AWS credentials mint the key."`
}

func (c *loginCommand) Run(ctx context.Context, console *console) error {
	path, err := profilePath()
	if err != nil {
		return fmt.Errorf("there is nowhere to save a login: %w", err)
	}
	url, err := saveLogin(path, func() (string, string, error) { return login.Mint(ctx, c.Stack) })
	if err != nil {
		return err
	}
	return console.say("logged in to %s; the key is in %s", url, path)
}

// saveLogin mints only once the file is open, so that no key is made in vain.
func saveLogin(path string, mint func() (url, secret string, err error)) (url string, err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	var minted profile
	err = writeWhole(path, func(file *os.File) (err error) {
		if minted.URL, minted.Key, err = mint(); err != nil {
			return err
		}
		return json.MarshalWrite(file, minted)
	})
	return minted.URL, err
}

type logoutCommand struct{}

func (c *logoutCommand) Run(console *console) error {
	path, err := profilePath()
	if err == nil {
		err = os.Remove(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return console.say("no login was saved")
	}
	if err != nil {
		return err
	}
	return console.say("removed %s; its key works until `millrace key delete` revokes it", path)
}
