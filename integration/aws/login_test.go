package aws_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"github.com/millrace/millrace/integration/awsrig"
	"github.com/millrace/millrace/pkg/auth"
	"github.com/millrace/millrace/pkg/login"
)

// createStack makes a stack that has only outputs, given as names and values.
func createStack(t *testing.T, backend *awsrig.Backend, suffix string, outputs map[string]string) (name string) {
	t.Helper()
	var entries []string
	for output, value := range outputs {
		entries = append(entries, fmt.Sprintf(`%q: {"Value": %q}`, output, value))
	}
	name = backend.Table + suffix
	_, err := cloudformation.NewFromConfig(backend.Config).CreateStack(t.Context(), &cloudformation.CreateStackInput{
		StackName: &name, TemplateBody: new(`{"Resources": {}, "Outputs": {` + strings.Join(entries, ",") + `}}`),
	})
	must(t, err)
	return name
}

func createAPIStack(t *testing.T, backend *awsrig.Backend, url string) (name string) {
	t.Helper()
	return createStack(t, backend, "", map[string]string{"Url": url, "Table": backend.Table, "Bucket": backend.Bucket})
}

func TestLoginMintsAKeyWithEveryRight(t *testing.T) {
	backend := awsrig.NewBackend(t)
	backend.SetDefault(t)
	url, secret, err := login.Mint(t.Context(), createAPIStack(t, backend, "https://broker.test"))
	must(t, err)
	if url != "https://broker.test" {
		t.Errorf("the URL is %q", url)
	}
	caller, err := openBroker(t, backend).Authenticate(t.Context(), secret)
	must(t, err)
	if !caller.Covers(auth.Everything()) {
		t.Errorf("the key has only %+v", caller.Rights)
	}
}

func TestLoginNamesWhatIsWrong(t *testing.T) {
	backend := awsrig.NewBackend(t)
	backend.SetDefault(t)
	for want, stack := range map[string]string{
		"name the stack":             "",
		`"Nowhere" in us-east-1`:     "Nowhere",
		"has no Url output":          createStack(t, backend, "Data", map[string]string{"Table": backend.Table}),
		"in table gone, which your ": createStack(t, backend, "Gone", map[string]string{"Url": "u", "Table": "gone", "Bucket": "gone"}),
	} {
		if _, _, err := login.Mint(t.Context(), stack); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("stack %q: got %v, want %q in it", stack, err, want)
		}
	}
}
