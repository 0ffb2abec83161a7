package blackbox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

var realInputCases = []func(*user){
	sourceLinesThroughAQueue, sourceLinesThroughATopic, aBinaryFileAsOneMessage, whatDoesNotFitIsNotLeased,
	textThatSwellsComesAsBase64,
}

func (u *user) goRoot() string {
	root, err := exec.CommandContext(u.Context(), "go", "env", "GOROOT").Output()
	u.check(err)
	return string(bytes.TrimSpace(root))
}

// sourceLines returns every line of net/http, keyed by its file, and the files.
func (u *user) sourceLines() (lines []outgoing, files map[string]string) {
	paths, err := filepath.Glob(filepath.Join(u.goRoot(), "src", "net", "http", "*.go"))
	u.check(err)
	files = map[string]string{}
	for _, path := range paths {
		source, err := os.ReadFile(path)
		u.check(err)
		name := filepath.Base(path)
		files[name] = string(source)
		for line := range strings.SplitSeq(strings.TrimSuffix(files[name], "\n"), "\n") {
			lines = append(lines, outgoing{content: content{Body: &line, Key: name}})
		}
	}
	if len(lines) < 10_000 {
		u.Fatalf("net/http has only %d lines", len(lines))
	}
	return lines, files
}

func (u *user) putAll(destination string, messages []outgoing) {
	for part := range slices.Chunk(messages, maxBatch) {
		u.put(destination, part...)
	}
}

// expectFiles drains source and puts the files together again.
func (u *user) expectFiles(source string, files map[string]string) {
	rebuilt := map[string][]byte{}
	for _, line := range u.drain(source) {
		rebuilt[line.Key] = append(append(rebuilt[line.Key], line.text()...), '\n')
	}
	equal(u, "files", len(rebuilt), len(files))
	for name, want := range files {
		equal(u, name, string(rebuilt[name]), want)
	}
	u.expectCounts(source, counts{})
}

func sourceLinesThroughAQueue(u *user) {
	lines, files := u.sourceLines()
	queue := u.queue("")
	u.putAll(queue, lines)
	u.expectFiles(queue, files)
}

func sourceLinesThroughATopic(u *user) {
	lines, files := u.sourceLines()
	topic := u.topic("")
	early := u.subscribe(topic, "")
	u.putAll(topic, lines)
	sources := []string{early, u.subscribe(topic, `{"from":"earliest"}`)}
	u.together(len(sources), func(u *user, index int) { u.expectFiles(sources[index], files) })
}

func aBinaryFileAsOneMessage(u *user) {
	file, err := os.ReadFile(filepath.Join(u.goRoot(), "lib", "time", "zoneinfo.zip"))
	u.check(err)
	// The largest body that one request can carry.
	largest := bytes.Repeat(file, 1+4<<20/len(file))[:4<<20]
	u.onBothSources("", func(destination, source string) {
		u.post(destination+"/messages", file).page()
		u.post(destination+"/messages", largest).page()
		u.expectLarge(u.drain(source), string(file), string(largest))
	})
}

// expectLarge is expect for bodies that are too long to compare in print.
func (u *user) expectLarge(messages []message, want ...string) {
	u.Helper()
	if !slices.Equal(bodies(messages), want) {
		u.Fatalf("the %d bodies that came are not the %d that were sent", len(messages), len(want))
	}
}

// fitting demands that the reply be within Lambda's limit as part of an event.
func (r reply) fitting() page {
	r.Helper()
	var event bytes.Buffer
	encoder := json.NewEncoder(&event)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(string(r.body)); err != nil || event.Len() > 6<<20 {
		r.Fatalf("%s: the reply is %d bytes once escaped (%v)", r.call, event.Len(), err)
	}
	return r.page()
}

func whatDoesNotFitIsNotLeased(u *user) {
	queue := u.queue("")
	var sent []string
	for i := range 14 {
		sent = append(sent, fmt.Sprint(i, strings.Repeat("x", 500_000)))
	}
	u.put(queue, texts(sent[:7]...)...)
	u.put(queue, texts(sent[7:]...)...)
	browsed := u.fetch(queue + "/messages").fitting()
	equal(u, "the browse goes on", browsed.Next != "", true)

	first := u.post(queue+"/get", getRequest{Max: maxBatch, Lease: hour}).fitting().Messages
	if len(first) < 9 || len(first) == len(sent) {
		u.Fatalf("%d bodies of 500 kB came, where 9 fit even as base64 and 14 never do", len(first))
	}
	u.expectCounts(queue, counts{Depth: len(sent), Leased: len(first)})
	rest := u.drain(queue)
	equal(u, "attempts", attempts(rest), slices.Repeat([]int{1}, len(rest)))
	u.expectLarge(append(first, rest...), sent...)
}

func textThatSwellsComesAsBase64(u *user) {
	queue := u.queue("")
	// Escaped twice, each of these bytes becomes seven, four and four.
	sent := []string{"plain", strings.Repeat("\x01", 1<<20), strings.Repeat(`"`, 1<<20), strings.Repeat(`\`, 1<<20), `"small"`}
	var last message
	for _, body := range sent {
		last = u.post(queue+"/messages", body).page().Messages[0]
	}
	got := u.post(queue+"/get", getRequest{Max: 10, Lease: hour}).fitting().Messages
	u.expectLarge(got, sent...)
	equal(u, "plain text came as text", got[0].Body != nil, true)
	equal(u, "the control characters came as text", got[1].Body != nil, false)
	equal(u, "short text came as text", got[4].Body != nil && got[4].ID == last.ID, true)
}
