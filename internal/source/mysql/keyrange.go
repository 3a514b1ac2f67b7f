package mysql

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/internal/change"
	"github.com/tailrace-cdc/tailrace/internal/source/mysql/wire"
)

// An orderPart is one column of a table's order. The server alone compares keys.
type orderPart struct {
	*change.Column
	quoted     string
	descending bool
}

func orderOf(t *change.Table) []orderPart {
	parts := make([]orderPart, len(t.Order))
	for i, part := range t.Order {
		c := &t.Schema.Columns[t.Schema.Position(part.ColumnID)]
		parts[i] = orderPart{Column: c, quoted: wire.QuoteName(c.Name), descending: part.Descending}
	}
	return parts
}

// rangeClauses returns the FROM, WHERE and ORDER BY that read a range in order, or backwards.
func rangeClauses(t *change.Table, r change.Range, backwards bool) (string, error) {
	order := orderOf(t)
	where, err := rangeCondition(order, r)
	terms := make([]string, len(order))
	for i, part := range order {
		if terms[i] = part.quoted; part.descending != backwards {
			terms[i] += " DESC"
		}
	}
	return " FROM " + wire.QuoteTable(t.Name) + " WHERE " + where + " ORDER BY " + strings.Join(terms, ", "), err
}

func rangeCondition(order []orderPart, r change.Range) (string, error) {
	after, badStart := boundCondition(order, r.After, true)
	through, badEnd := boundCondition(order, r.Through, false)
	return after + " AND " + through, errors.Join(badStart, badEnd)
}

// boundCondition selects the keys after a bound, or else those up to and including
// it. It is spelt out because MySQL can't use an index for (a, b) > (x, y).
func boundCondition(order []orderPart, bound change.Key, after bool) (string, error) {
	if bound == nil {
		return "TRUE", nil
	}
	if len(bound) != len(order) {
		return "", errBadBound
	}
	var alternatives, equal []string
	for i, part := range order {
		value, err := part.literal(bound[i])
		if err != nil {
			return "", err
		}
		alternatives = append(alternatives, strings.Join(append(equal[:i:i], part.beyond(value, after != part.descending)), " AND "))
		equal = append(equal, part.operand()+" = "+value)
	}
	if !after {
		alternatives = append(alternatives, strings.Join(equal, " AND "))
	}
	return "(" + strings.Join(alternatives, " OR ") + ")", nil
}

// operand is the column as it must be compared. The server compares a SET with
// a number as a signed double, which is not how it sorts one.
func (p *orderPart) operand() string {
	const exactInDouble = 53
	if p.Type.Kind == change.Set && len(p.Type.Labels) > exactInDouble {
		return "CAST(" + p.quoted + " AS UNSIGNED)"
	}
	return p.quoted
}

// beyond selects the values above a literal, or below it. NULL sorts lowest,
// and is selected so that it can be refused.
func (p *orderPart) beyond(literal string, above bool) string {
	condition := p.operand() + " < " + literal
	if above {
		condition = p.operand() + " > " + literal
	}
	if n, err := strconv.Atoi(literal); err == nil && p.Type.Kind == change.Enum {
		// An ENUM's index serves equality alone.
		first, last := 0, n-1
		if above {
			first, last = n+1, len(p.Type.Labels)
		}
		condition = "FALSE"
		if first <= last {
			var numbers []string
			for ; first <= last; first++ {
				numbers = append(numbers, strconv.Itoa(first))
			}
			condition = p.quoted + " IN (" + strings.Join(numbers, ", ") + ")"
		}
	}
	if p.Nullable && !above {
		return "(" + condition + " OR " + p.quoted + " IS NULL)"
	}
	return condition
}

var errBadBound = errors.New("the checkpoint holds a chunk boundary that doesn't fit the table's key; run tailrace resync for the table")

// literal spells one part of a change.Key. A key comes from the checkpoint, so it is checked like any input.
func (p *orderPart) literal(value []byte) (string, error) {
	t := &p.Type
	switch t.Kind {
	case change.Text: // a literal yields to the column's collation
		return fmt.Sprintf("_%s x'%x'", t.Charset, value), nil
	case change.Binary, change.JSON, change.Geometry, change.Embedding:
		return fmt.Sprintf("_binary x'%x'", value), nil
	case change.Enum, change.Set:
		t = &change.Type{Kind: change.Bit, Size: 64}
	default:
	}
	parsed, ok := t.Parse(nil, value)
	if !ok {
		return "", errBadBound
	}
	switch text := string(t.AppendText(nil, parsed)); t.Kind {
	case change.Float, change.Double:
		return strconv.FormatFloat(t.Float(parsed), 'e', -1, 64), nil
	case change.Time:
		return "TIME'" + text + "'", nil
	case change.Date, change.DateTime, change.Timestamp:
		return "'" + text + "'", nil
	default:
		return text, nil
	}
}
