package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	"github.com/millrace/millrace/integration/awsrig"
)

// assembly is the directory that the app synthesizes into.
var assembly string

func TestMain(m *testing.M) {
	awsrig.Isolate()
	var err error
	if assembly, err = os.MkdirTemp("", "millrace-cdk-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(assembly)
	m.Run()
}

const foreignConsumer = "arn:aws:lambda:eu-west-1:123456789012:function:audit:live"

// synthesize runs the app of cdk.json as the cdk command does, with two consumers.
var synthesize = sync.OnceValue(func() error {
	var config struct {
		App     string           `json:"app"`
		Context map[string]value `json:"context"`
	}
	if err := readJSON("../cdk.json", &config); err != nil {
		return err
	}
	config.Context["consumers"] = value(`"billing,` + foreignConsumer + `"`)
	context, err := json.Marshal(config.Context)
	if err != nil {
		return err
	}
	command := exec.Command("sh", "-c", config.App)
	command.Dir = ".."
	command.Env = append(os.Environ(), "CDK_OUTDIR="+assembly, "CDK_CONTEXT_JSON="+string(context))
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", config.App, err, output)
	}
	return nil
})

func readJSON[T any](path string, into *T) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

type value = jsontext.Value

type template struct {
	Resources map[string]resource
	Outputs   map[string]struct {
		Value  value
		Export struct{ Name string }
	}
}

type resource struct {
	id                                        string
	Type, DeletionPolicy, UpdateReplacePolicy string
	Properties                                map[string]value
}

type policy struct {
	Statement []struct {
		Effect                      string
		Action, Resource, Condition value
	}
}

func synthesized(t *testing.T, stack string) (read template) {
	t.Helper()
	if _, err := exec.LookPath("node"); err != nil {
		awsrig.Missing(t, "node", "install Node.js 20 or later")
	}
	must(t, synthesize())
	must(t, readJSON(filepath.Join(assembly, stack+".template.json"), &read))
	for id, r := range read.Resources {
		r.id = id
		read.Resources[id] = r
	}
	return read
}

func (s template) all(kind string) (found []resource) {
	for _, r := range s.Resources {
		if r.Type == kind {
			found = append(found, r)
		}
	}
	return found
}

func (s template) only(t *testing.T, kind string) resource {
	t.Helper()
	found := s.all(kind)
	if len(found) != 1 {
		t.Fatalf("there are %d of %s, want one", len(found), kind)
	}
	return found[0]
}

// target is the one resource that a property refers to.
func (s template) target(t *testing.T, from resource, name string) resource {
	t.Helper()
	var found []resource
	for id, r := range s.Resources {
		if strings.Contains(string(from.Properties[name]), `"`+id+`"`) {
			found = append(found, r)
		}
	}
	if len(found) != 1 {
		t.Fatalf("%s of %s refers to %d resources, want one", name, from.id, len(found))
	}
	return found[0]
}

// has checks the properties that want names.
func (r resource) has(t *testing.T, want string) {
	t.Helper()
	var properties map[string]value
	must(t, json.Unmarshal([]byte(want), &properties))
	for name, wanted := range properties {
		equal(t, name+" "+canonical(t, r.Properties[name]), name+" "+canonical(t, wanted))
	}
}

func property[T any](t *testing.T, r resource, name string) (parsed T) {
	t.Helper()
	if err := json.Unmarshal(r.Properties[name], &parsed); err != nil {
		t.Fatalf("%s of %s: %v", name, r.id, err)
	}
	return parsed
}

func canonical(t *testing.T, v value) string {
	t.Helper()
	if v = v.Clone(); len(v) > 0 {
		must(t, v.Canonicalize())
	}
	return string(v)
}

// imported is v with each import replaced by what the data stack exports.
func imported(t *testing.T, v value) string {
	t.Helper()
	text := canonical(t, v)
	for _, output := range synthesized(t, "MillraceData").Outputs {
		text = strings.ReplaceAll(text, `{"Fn::ImportValue":"`+output.Export.Name+`"}`, canonical(t, output.Value))
	}
	return text
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
