// Package aws_test runs the AWS driver, the functions and login on the emulators.
package aws_test

import (
	"testing"

	"github.com/millrace/millrace/integration/awsrig"
)

func TestMain(m *testing.M) { awsrig.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
