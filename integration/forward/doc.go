// Package forward tests delivery and store-and-forward as a user meets them: whole
// brokers in one process, joined over loopback HTTP by lines that can be cut.
package forward
