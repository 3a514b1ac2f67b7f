package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// SkipIfShort skips a test that needs a server when -short is given.
func SkipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a server, and -short is set")
	}
}

// RepositoryRoot returns the nearest directory, from the working one upwards,
// that holds a go.mod.
func RepositoryRoot() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", errors.New("the working directory is outside the tailrace repository")
		}
		dir = parent
	}
}

// locate returns the path of the program that a get-* script finds or installs.
func locate(script string, args ...string) (string, error) {
	root, err := RepositoryRoot()
	if err != nil {
		return "", err
	}
	cmd := exec.Command(filepath.Join(root, "scripts", script), args...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	path, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("scripts/%s: %w\n%s", script, err, stderr.String())
	}
	return strings.TrimSpace(string(path)), nil
}

// cacheDir returns the directory that scripts/lib.sh installs into.
func cacheDir() (string, error) {
	if dir := os.Getenv("TAILRACE_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	if dir := os.Getenv("XDG_CACHE_HOME"); dir != "" {
		return filepath.Join(dir, "tailrace"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(home, ".cache", "tailrace"), nil
}

// BuildRelease returns a directory with the sources of a released commit, and its binary.
func BuildRelease(commit string) (string, error) { return locate("get-release", commit) }
