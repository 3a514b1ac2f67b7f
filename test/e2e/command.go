package e2e

import (
	"slices"
	"strings"
	"testing"
)

// A command is how the binary is to be started.
type command struct {
	label   string
	args    []string
	env     []string
	binary  func(testing.TB) string
	crashAt string
	typed   string
}

// An Option adjusts how the binary is started.
type Option func(*command)

// Args adds arguments.
func Args(args ...string) Option {
	return func(c *command) { c.args = append(c.args, args...) }
}

// Flag replaces the value of a flag that was given earlier.
func Flag(name, value string) Option {
	return func(c *command) { c.args[slices.Index(c.args, name)+1] = value }
}

// Set adds --set key=value, or replaces the value of an earlier Set of that key.
func Set(key, value string) Option {
	return func(c *command) {
		for i := 1; i < len(c.args); i++ {
			if c.args[i-1] == "--set" && strings.HasPrefix(c.args[i], key+"=") {
				c.args[i] = key + "=" + value
				return
			}
		}
		c.args = append(c.args, "--set", key+"="+value)
	}
}

// FollowNewTables adds --follow-new-tables.
func FollowNewTables() Option { return Args("--follow-new-tables") }

// StopAtLatest makes the job exit once it has caught up.
func StopAtLatest() Option { return Set("source.stop.mode", "latest") }

// Env adds variables, each as NAME=value.
func Env(variables ...string) Option {
	return func(c *command) { c.env = append(c.env, variables...) }
}

// Plain runs the binary that users get, which has no crash points.
func Plain() Option { return func(c *command) { c.binary = plainBinary } }

// Binary runs an installed binary.
func Binary(path string) Option {
	return func(c *command) { c.binary = func(testing.TB) string { return path } }
}

// CrashAt makes the process kill itself at a crash point: at the first hit of
// "point", or at the Nth of "point:N".
func CrashAt(point string) Option { return func(c *command) { c.crashAt = point } }

func label(label string) Option { return func(c *command) { c.label = label } }

// InBulk has a few rows take the ways into a SQL sink that are meant for many.
func InBulk() Option { return Env("TAILRACE_BULK_ROWS=1") }

// Typing gives the process some text to read.
func Typing(text string) Option { return func(c *command) { c.typed = text } }
