package change

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// A Copy is one table in a sink.
type Copy struct {
	// ID is stamped on the table and travels with it.
	ID CopyID
	// Unstamped marks a table that bears no stamp, and so has no ID.
	Unstamped bool
	Name      TableName
	// Layout is nil where the table's shape is not known.
	Layout *Layout
}

// Adopted reports whether the user made the table. c may be nil.
func (c *Copy) Adopted() bool { return c != nil && c.ID.Adopted }

// Stamped reports whether the table bears an ID. c may be nil.
func (c *Copy) Stamped() bool { return c != nil && !c.Unstamped }

// At returns the same table under another name.
func (c *Copy) At(name TableName) *Copy {
	moved := *c
	moved.Name = name
	return &moved
}

// WithLayout returns the same table with another layout, which may be nil.
func (c *Copy) WithLayout(layout *Layout) *Copy {
	changed := *c
	changed.Layout = layout
	return &changed
}

// An Instance tells the tables of one checkpoint from those of any other, even of the same name.
type Instance struct {
	// Token is chosen at random when the job first starts.
	Token string
	// Shard is one of Shards, which is 0 for a job that is one process.
	Shard, Shards int
}

// A CopyID identifies a copy. The zero CopyID is that of no copy.
type CopyID struct {
	Instance Instance
	Serial   uint64
	// Adopted means that the user made the table. A later job learns that from the stamp.
	Adopted bool
}

// IsZero reports whether id is that of no copy.
func (id CopyID) IsZero() bool { return id == CopyID{} }

// Stamps and the names of shadows hold these spellings, which therefore never change.
const adoptedSpelling = "-adopted"

var (
	instanceSpelling = regexp.MustCompile(`^(?s:(.*))_(\d{1,3})_of_(\d{1,3})$`)
	copyIDSpelling   = regexp.MustCompile(`^(?s:(.*))-(\d{1,19})(-adopted)?$`)
)

func (i Instance) String() string {
	if i.Shards == 0 {
		return i.Token
	}
	return fmt.Sprintf("%s_%d_of_%d", i.Token, i.Shard, i.Shards)
}

// ParseInstance reverses Instance.String. Any other text becomes the Token.
func ParseInstance(text string) Instance {
	if strings.Contains(text, "_of_") {
		if m := instanceSpelling.FindStringSubmatch(text); m != nil {
			shard, _ := strconv.Atoi(m[2]) // the pattern admits only small numbers
			shards, _ := strconv.Atoi(m[3])
			if i := (Instance{m[1], shard, shards}); i.String() == text {
				return i
			}
		}
	}
	return Instance{Token: text}
}

func (id CopyID) String() string {
	text := id.Instance.String()
	if id.Serial > 0 {
		text += "-" + strconv.FormatUint(id.Serial, 10)
	}
	if id.Adopted {
		text += adoptedSpelling
	}
	return text
}

// ParseCopyID reverses CopyID.String. Any other text becomes the Token, so that it equals no ID of a job's.
func ParseCopyID(text string) CopyID {
	if m := copyIDSpelling.FindStringSubmatch(text); m != nil {
		serial, _ := strconv.ParseUint(m[2], 10, 64) // 19 digits fit
		if id := (CopyID{ParseInstance(m[1]), serial, m[3] != ""}); id.String() == text {
			return id
		}
	}
	return CopyID{Instance: Instance{Token: text}}
}
