//go:build !crashpoints

package crash

// At does nothing in this build.
func At(Point) {}

// Disabled is always false in this build.
func Disabled(Safeguard) bool { return false }

// BulkRows is the usual number in this build.
func BulkRows(usual int) int { return usual }
