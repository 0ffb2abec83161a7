package blackbox_test

import (
	"testing"

	"github.com/millrace/millrace/integration/blackbox"
	"github.com/millrace/millrace/integration/serverig"
	"github.com/millrace/millrace/pkg/auth"
	"github.com/millrace/millrace/pkg/client"
	"github.com/millrace/millrace/pkg/wire"
)

func TestServeOnTheEmbeddedStore(t *testing.T) {
	server := serverig.Start(t, t.TempDir())
	local, err := client.New(client.Config{URL: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	defer local.Close()
	key, err := local.CreateKey(t.Context(), wire.KeyRequest{Name: "suite", Rights: auth.Everything()})
	if err != nil {
		t.Fatal(err)
	}
	blackbox.Run(t, blackbox.Target{URL: server.URL, Key: key.Secret})
}
