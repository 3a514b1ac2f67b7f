package seatunnel

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/job/tree"
)

// ParseVariables reads -i arguments. Its errors quote no value, which may be a password.
func ParseVariables(arguments []string) (map[string]string, error) {
	variables := map[string]string{}
	for _, argument := range arguments {
		for _, assignment := range splitAssignments(argument) {
			name, text, ok := strings.Cut(assignment, "=")
			if name = strings.TrimSpace(name); !ok || name == "" {
				return nil, errors.New(`-i: write key=value; a value with a comma needs quotes of its own, as in -i 'key="a,b"'`)
			}
			if slices.Contains(Placeholders, name) {
				return nil, fmt.Errorf("-i: %s is a sink placeholder; give the variable another name", name)
			}
			variables[name] = tree.Unwrap(text, `"`, `"`)
		}
	}
	return variables, nil
}

// splitAssignments splits at commas outside quotes and brackets.
func splitAssignments(text string) []string {
	var parts []string
	start, brackets, quoted := 0, 0, false
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[':
			brackets++
		case c == ']':
			brackets = max(brackets-1, 0)
		case c == ',' && brackets == 0:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}

// Placeholders are the names that a sink fills in for each table.
var Placeholders = []string{"database_name", "schema_name", "schema_full_name", "table_name", "table_full_name",
	"primary_key", "unique_key", "field_names"}
