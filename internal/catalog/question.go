package catalog

import (
	"errors"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// A QuestionKind says what a Question asks.
type QuestionKind uint8

// The kinds of question.
const (
	Inspect      QuestionKind = iota // Answer.Existing: what stands at Name, and does it still have Layout, if that is given?
	FindWriter                       // Answer.Writer: which other job, if it runs, writes to the table at Name that bears Stamp?
	Fit                              // Answer.Fit: how can the user's table at Name stand in for Layout?
	ApplyOptions                     // Answer.Layout: what do the options of the source table Name make of Layout?
)

// A Question is something that the catalog must know of the sink. Whoever gets it from Decide fills in its Answer.
type Question struct {
	Kind   QuestionKind
	Name   change.TableName
	Layout *change.Layout
	Stamp  change.CopyID
	// KeepsRows means that rows which the job didn't write will stay in the table.
	KeepsRows bool

	Answer Answer
}

// An Answer has the field that its question's kind names, or an error.
type Answer struct {
	Existing change.ExistingTable
	Writer   string
	Fit      change.FitResult
	Layout   *change.Layout
	Err      error
}

// A decision is work that may depend on the sink. It runs again after each
// answer, so it asks all of its questions before it changes anything.
type decision struct {
	run   func(*decision) error
	asked []*Question
}

var errUnanswered = errors.New("a question awaits its answer")

func (d *decision) ask(q Question) (Answer, error) {
	if at := slices.IndexFunc(d.asked, func(old *Question) bool { return old.Kind == q.Kind && old.Name == q.Name }); at >= 0 {
		return d.asked[at].Answer, d.asked[at].Answer.Err
	}
	d.asked = append(d.asked, &q)
	return Answer{}, errUnanswered
}

// queue adds a decision. One that is added by another runs right after that, ahead of the rest.
func (c *Catalog) queue(run func(*decision) error) { c.added = append(c.added, &decision{run: run}) }

// Decide carries on with what Admit, Assume and Apply have begun, until it
// needs an answer. It returns nil once all is decided. Until then nothing else may be called.
func (c *Catalog) Decide() (*Question, error) {
	for {
		if len(c.added) > 0 {
			c.undecided, c.added = append(c.added, c.undecided...), nil
		}
		if len(c.undecided) == 0 {
			return nil, nil
		}
		d := c.undecided[0]
		if err := d.run(d); errors.Is(err, errUnanswered) {
			return d.asked[len(d.asked)-1], nil
		} else if err != nil {
			c.undecided, c.added = nil, nil
			return nil, err
		}
		c.undecided = c.undecided[1:]
	}
}
