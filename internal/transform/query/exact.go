package query

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"slices"
	"strconv"

	"github.com/tailrace-cdc/tailrace/internal/change"
)

// Exact numbers are computed in 64 bits for as long as they fit, and then by math/big.

func (v value) wide() *big.Int {
	if v.big != nil {
		return v.big
	}
	return big.NewInt(v.n)
}

func narrowed(n *big.Int) value {
	if n.IsInt64() {
		return value{n: n.Int64()}
	}
	return value{big: n}
}

func (v value) sign() int {
	if v.big != nil {
		return v.big.Sign()
	}
	return cmp.Compare(v.n, 0)
}

func magnitude(n int64) uint64 {
	if n < 0 {
		return -uint64(n)
	}
	return uint64(n)
}

func tenTo(power int) value {
	if power < 19 {
		return value{n: int64(change.Pow10[power])}
	}
	return value{big: new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(power)), nil)}
}

func plus(a, b value) value {
	if sum := a.n + b.n; a.big == nil && b.big == nil && (sum > a.n) == (b.n > 0) {
		return value{n: sum}
	}
	return narrowed(new(big.Int).Add(a.wide(), b.wide()))
}

func minus(a, b value) value {
	if rest := a.n - b.n; a.big == nil && b.big == nil && (rest < a.n) == (b.n > 0) {
		return value{n: rest}
	}
	return narrowed(new(big.Int).Sub(a.wide(), b.wide()))
}

func product(a, b value) value {
	if high, low := bits.Mul64(magnitude(a.n), magnitude(b.n)); a.big == nil && b.big == nil && high == 0 && low <= math.MaxInt64 {
		return value{n: a.n * b.n}
	}
	return narrowed(new(big.Int).Mul(a.wide(), b.wide()))
}

// divide truncates. b is not zero.
func divide(a, b value) (quotient, remainder value) {
	if a.big == nil && b.big == nil && a.n != math.MinInt64 {
		return value{n: a.n / b.n}, value{n: a.n % b.n}
	}
	q, r := new(big.Int).QuoRem(a.wide(), b.wide(), new(big.Int))
	return narrowed(q), narrowed(r)
}

func absolute(v value) value {
	if v.sign() < 0 {
		return minus(value{}, v)
	}
	return v
}

func compareExact(a, b value) int {
	if a.big == nil && b.big == nil {
		return cmp.Compare(a.n, b.n)
	}
	return a.wide().Cmp(b.wide())
}

// A rounding is one of Java's modes. down goes towards zero, and up away from it.
type rounding uint8

const (
	down rounding = iota
	up
	halfUp
	ceiling
	floor
)

func (r rounding) divide(a, b value) value {
	quotient, remainder := divide(a, b)
	sign := remainder.sign() * b.sign()
	if r == up || r == ceiling && sign > 0 || r == floor && sign < 0 || r == halfUp && compareExact(absolute(plus(remainder, remainder)), absolute(b)) >= 0 {
		return plus(quotient, count(sign))
	}
	return quotient
}

// rescale gives a number so many more digits after the point, or fewer.
func (r rounding) rescale(v value, by int) value {
	switch {
	case by > 0:
		return product(v, tenTo(by))
	case by < 0:
		return r.divide(v, tenTo(-by))
	default:
		return v
	}
}

// parseExact reads a number as Java's BigDecimal does.
func parseExact(text []byte) (v value, scale int, ok bool) {
	if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		return value{n: n}, 0, true
	} else if !numberSpelling.Match(text) {
		return v, 0, false
	}
	digits, exponent, _ := bytes.Cut(bytes.ToLower(text), []byte("e"))
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	n, _ := new(big.Int).SetString(string(whole)+string(fraction), 10)
	power, _ := strconv.Atoi(string(exponent)) // 0 if there is none
	scale = len(fraction) - power
	return down.rescale(narrowed(n), max(0, -scale)), max(0, scale), true
}

// exactOf is the shortest decimal that gives a float back.
func exactOf(x float64, size int64) (v value, scale int, ok bool) {
	return parseExact(strconv.AppendFloat(nil, x, 'e', -1, 8*int(size)))
}

func (v value) appendExact(dst []byte, scale int) []byte {
	if v.sign() < 0 {
		dst = append(dst, '-')
	}
	start := len(dst)
	if v.big == nil {
		dst = strconv.AppendUint(dst, magnitude(v.n), 10)
	} else {
		dst = new(big.Int).Abs(v.big).Append(dst, 10)
	}
	if scale == 0 {
		return dst
	}
	if missing := scale + 1 - (len(dst) - start); missing > 0 {
		dst = slices.Insert(dst, start, bytes.Repeat([]byte("0"), missing)...)
	}
	return slices.Insert(dst, len(dst)-scale, '.')
}

func (v value) float(scale int) float64 {
	if v.big == nil && (scale == 0 || magnitude(v.n) < 1<<53 && scale < 19) { // both are exact, so there is one rounding
		return float64(v.n) / float64(change.Pow10[scale])
	}
	x, _ := strconv.ParseFloat(string(v.appendExact(nil, scale)), 64) // one that is too large is infinite
	return x
}

// fitter returns a check that an exact number is within a type.
func fitter(t valueType) func(*frame, value) value {
	highest := minus(tenTo(t.whole+t.scale), count(1))
	lowest, overflow := minus(value{}, highest), fmt.Errorf("a number overflows DECIMAL(%d,%d)", t.whole+t.scale, t.scale)
	if t.family != decimals {
		highest = value{n: math.MaxInt64 >> (64 - 8*t.size)}
		lowest, overflow = value{n: -highest.n - 1}, errors.New("a number overflows "+[...]string{1: "TINYINT", 2: "SMALLINT", 3: "MEDIUMINT", 4: "INT", 8: "BIGINT"}[t.size])
	}
	return func(f *frame, v value) value {
		if v.big == nil && highest.big != nil || compareExact(v, lowest) >= 0 && compareExact(v, highest) <= 0 {
			return v
		}
		return f.fail(overflow)
	}
}
