package change

// A Sequence is a job's count of its log, from which rows get their versions and steps their floors.
// A pipeline has one, which its loop advances and its catalog reads.
type Sequence struct{ boundary, current uint64 }

// NewSequence returns a sequence that is between two transactions.
func NewSequence(at uint64) *Sequence { return &Sequence{at, at} }

// Current counts the log up to the event in hand.
func (s *Sequence) Current() uint64 { return s.current }

// AtBoundary counts it up to the end of the last transaction, which is where a checkpoint lies.
func (s *Sequence) AtBoundary() uint64 { return s.boundary }

// Advance counts one event.
func (s *Sequence) Advance(by uint64) { s.current += by }

// EndTransaction moves the boundary up to the current event.
func (s *Sequence) EndTransaction() { s.boundary = s.current }

// RaiseAbove jumps above a version, and above what the sequence was. A replay wouldn't
// repeat the jump, so it must be committed before any later row is written.
func (s *Sequence) RaiseAbove(version uint64) {
	jump := max(version, s.boundary) + 1 - s.boundary
	s.boundary += jump
	s.current += jump
}
