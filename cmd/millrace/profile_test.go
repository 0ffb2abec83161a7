package main

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func emptyHome(t *testing.T) (profile string) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", home)
	path, err := profilePath()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestASavedKeyGoesOnlyToItsOwnBroker(t *testing.T) {
	const own = "https://broker.example"
	path := emptyHome(t)
	if _, err := saveLogin(path, func() (string, string, error) { return own + "/", "saved", nil }); err != nil {
		t.Fatal(err)
	}
	if _, err := saveLogin(path, func() (string, string, error) { return "", "", errors.New("no credentials") }); err == nil {
		t.Error("a failed login was saved")
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the profile is %v, %v", info, err)
	}
	for flags, want := range map[connection]profile{
		{}:                                     {own + "/", "saved"},
		{URL: own}:                             {own, "saved"},
		{APIKey: "given"}:                      {own + "/", "given"},
		{URL: own + ".test"}:                   {own + ".test", ""},
		{URL: own + "/other"}:                  {own + "/other", ""},
		{URL: "http://broker.example"}:         {"http://broker.example", ""},
		{URL: "http://other", APIKey: "given"}: {"http://other", "given"},
	} {
		if config, err := flags.config(); err != nil || (profile{config.URL, config.Key}) != want {
			t.Errorf("%+v gave %s with %q, %v; want %+v", flags, config.URL, config.Key, err, want)
		}
	}
	if status := run(t.Context(), []string{"logout"}, &console{out: io.Discard, errors: io.Discard}); status != 0 {
		t.Errorf("logout exited with %d", status)
	}
	if saved, err := loadProfile(); err != nil || saved != (profile{}) {
		t.Errorf("after logout: %+v, %v", saved, err)
	}
}

func TestABackupThatEndsEarlyReplacesNothing(t *testing.T) {
	emptyHome(t)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "millrace backup, format 1\n")
	}))
	defer proxy.Close()
	path := filepath.Join(t.TempDir(), "backup")
	if err := os.WriteFile(path, []byte("the good one"), 0o600); err != nil {
		t.Fatal(err)
	}
	var complaint strings.Builder
	status := run(t.Context(), []string{"backup", path, "--url", proxy.URL}, &console{out: io.Discard, errors: &complaint})
	kept, _ := os.ReadFile(path)
	files, _ := os.ReadDir(filepath.Dir(path))
	if status != exitFailed || string(kept) != "the good one" || len(files) != 1 || !strings.Contains(complaint.String(), "no whole backup") {
		t.Errorf("status %d, %d files, the backup holds %q: %s", status, len(files), kept, &complaint)
	}
}
