package change

import "strings"

// A Pipeline names one pair of a job's sources and sinks. An end that the job doesn't name is empty. Its JSON is part of what commands print.
type Pipeline struct {
	Source string `json:"source,omitempty"`
	Sink   string `json:"sink,omitempty"`
}

// IsNamed is false for the pipeline of a job with one source: and one sink:.
func (p Pipeline) IsNamed() bool { return p != Pipeline{} }

// Label names it in a message.
func (p Pipeline) Label() string {
	var ends []string
	if p.Source != "" {
		ends = append(ends, "source "+p.Source)
	}
	if p.Sink != "" {
		ends = append(ends, "sink "+p.Sink)
	}
	return strings.Join(ends, ", ")
}

// About puts the label, if there is one, before a message.
func (p Pipeline) About(message string) string {
	if !p.IsNamed() {
		return message
	}
	return p.Label() + ": " + message
}
