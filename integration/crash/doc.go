// Package crash tests that the real serve binary loses and repeats nothing when
// it is killed. A kill leaves the operating system's cache intact, so power loss
// is for the embedded store's own tests.
package crash
