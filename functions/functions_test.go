package functions_test

import (
	"os/exec"
	"strings"
	"testing"
)

func TestFunctionsLinkOnlyTheAWSStore(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", "./...").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	linked := string(output)
	if !strings.Contains(linked, "/pkg/store/awsstore\n") {
		t.Errorf("the AWS store is not among:\n%s", linked)
	}
	for _, heavy := range []string{"pebble", "/pkg/store/embedded", "aws-cdk-go", "service/cloudformation"} {
		if strings.Contains(linked, heavy) {
			t.Errorf("a function links %s", heavy)
		}
	}
}
