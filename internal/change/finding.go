package change

import "errors"

// A Finding is a problem with a job, worded with its cure. Its JSON is part of what tailrace check --json prints.
type Finding struct {
	// Fatal findings keep the job from running; the others are warnings.
	Fatal bool `json:"fatal"`
	// Advice marks a warning that is worth reading once, and not at each start.
	Advice bool `json:"-"`
	// OfText marks a warning about the job's own text, which --strict makes fatal.
	OfText bool `json:"-"`
	// Recopy, if set, is a copy that can't hold its table exactly, and so must be made again.
	Recopy TableName `json:"-"`
	Text   string    `json:"text"`
	// Statements cure it, when they are run at the source, or with AtSink at the sink.
	Statements []string `json:"-"`
	AtSink     bool     `json:"-"`
}

// A Risk is a reason for which copies may be wrong, worded with its cure.
type Risk struct {
	Reason string
	// Lasting means that every table may stay wrong after the cause is gone, until it is copied again.
	Lasting bool
}

// Fatal returns the fatal ones among some findings as one error, or nil.
func Fatal(findings []Finding) error {
	var problems []error
	for _, finding := range findings {
		if finding.Fatal {
			problems = append(problems, errors.New(finding.Text))
		}
	}
	return errors.Join(problems...)
}
