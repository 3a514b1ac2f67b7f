package query

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"strconv"
)

var errByZero = errors.New("it divides by zero")

// arithmetic is exact unless an operand is a float. Integers give a BIGINT.
func arithmetic(symbol byte) function {
	return function{"nn", func(c *call) *node {
		a, b := c.args[0], c.args[1]
		// To SeaTunnel 2.0 is a float, so that n / 2.0 keeps its fraction.
		hasFraction := func(n *node) bool { return n.family == decimals && n.literal == nil }
		if a.family == floats || b.family == floats || symbol == '/' && max(a.family, b.family) == decimals && !hasFraction(a) && !hasFraction(b) {
			return floatArithmetic(symbol, c.convert(a, doubleType), c.convert(b, doubleType))
		}
		whole, scale := max(a.whole, b.whole)+1, max(a.scale, b.scale)
		left, right, operate := scale-a.scale, scale-b.scale, plus
		switch symbol {
		case '-':
			operate = minus
		case '*':
			whole, scale, left, right, operate = a.whole+b.whole, a.scale+b.scale, 0, 0, product
		case '%':
			whole, operate = b.whole, func(a, b value) value {
				_, remainder := divide(a, b)
				return remainder
			}
		case '/':
			whole, left, right, operate = a.whole+b.scale+1, scale+b.scale-a.scale, 0, up.divide
		}
		t := decimalOf(whole, scale)
		if max(a.family, b.family) < decimals {
			if t = bigintType; symbol == '/' {
				operate = down.divide
			}
		} else if scale > maxScale {
			return c.refuse("the result of %s would have %d digits after the point, and %d is the most; round an operand first", c.name, scale, maxScale)
		}
		fit := fitter(t)
		return dyadic(t, a, b, func(f *frame, a, b value) value {
			if (symbol == '/' || symbol == '%') && b.sign() == 0 {
				return f.fail(errByZero)
			}
			return fit(f, operate(down.rescale(a, left), down.rescale(b, right)))
		})
	}}
}

func floatArithmetic(symbol byte, a, b *node) *node {
	operate := map[byte]func(a, b float64) float64{
		'+': func(a, b float64) float64 { return a + b }, '-': func(a, b float64) float64 { return a - b },
		'*': func(a, b float64) float64 { return a * b }, '/': func(a, b float64) float64 { return a / b }, '%': math.Mod,
	}[symbol]
	return dyadic(doubleType, a, b, func(f *frame, a, b value) value {
		if (symbol == '/' || symbol == '%') && b.f() == 0 {
			return f.fail(errByZero)
		}
		return f.finite(operate(a.f(), b.f()))
	})
}

// signing is a function that changes only the sign.
func signing(exact func(value) value, float func(float64) float64) function {
	return function{"n", func(c *call) *node {
		t := c.args[0].valueType
		if t.family == floats {
			return unary(t, c.args[0], func(f *frame, v value) value { return f.finite(float(v.f())) })
		} else if t.family != decimals {
			t = bigintType
		}
		fit := fitter(t)
		return unary(t, c.args[0], func(f *frame, v value) value { return fit(f, exact(v)) })
	}}
}

// rounder keeps a number's family. The digits are a constant, as the type depends on them.
func rounder(mode rounding) function {
	return function{"n|?", func(c *call) *node {
		n, digits := c.args[0], 0
		if len(c.args) > 1 {
			given := c.args[1]
			if given.literal == nil || given.family != integers || magnitude(given.eval(nil).n) > maxScale {
				return c.refuse("%s takes its digits only as a whole number from -%d to %[2]d", c.name, maxScale)
			}
			digits = int(given.eval(nil).n)
		}
		scale := max(0, digits)
		round := func(v value, from int) value { return down.rescale(mode.rescale(v, digits-from), scale-digits) }
		if n.family == floats {
			return unary(doubleType, n, func(f *frame, v value) value {
				exact, from, finite := exactOf(v.f(), n.size)
				if !finite {
					return f.fail(errNotFinite)
				}
				return f.finite(round(exact, from).float(scale))
			})
		}
		t := decimalOf(max(n.whole, -digits)+1, scale)
		if n.family != decimals {
			t, digits, scale = bigintType, min(0, digits), 0
		}
		fit := fitter(t)
		return unary(t, n, func(f *frame, v value) value { return fit(f, round(v, n.scale)) })
	}}
}

func ofFloat(apply func(float64) float64) function {
	return plain("f", doubleType, func(f *frame, a []value) value { return f.finite(apply(a[0].f())) })
}

func ofFloats(apply func(x, y float64) float64) function {
	return plain("ff", doubleType, func(f *frame, a []value) value { return f.finite(apply(a[0].f(), a[1].f())) })
}

// log10 is exact for the powers of ten, which Go's is not.
func log10(x float64) float64 {
	if power := math.Round(math.Log10(x)); math.Pow(10, power) == x {
		return power
	}
	return math.Log10(x)
}

var numberFunctions = map[string]function{
	"ABS": signing(absolute, math.Abs), "MOD": arithmetic('%'),
	"SIGN":         plain("f", intType, func(_ *frame, a []value) value { return count(cmp.Compare(a[0].f(), 0)) }),
	"CEIL CEILING": rounder(ceiling), "FLOOR": rounder(floor), "ROUND": rounder(halfUp), "TRUNC TRUNCATE": rounder(down),
	"TRIM_SCALE": {"n", func(c *call) *node {
		n := c.args[0]
		return unary(textType, n, func(f *frame, v value) value {
			if n.family == floats {
				return f.made(strconv.AppendFloat(f.text, v.f(), 'f', -1, 8*int(n.size)))
			}
			if v = f.made(v.appendExact(f.text, n.scale)); n.scale > 0 {
				return textValue(bytes.TrimSuffix(bytes.TrimRight(v.text(), "0"), []byte(".")))
			}
			return v
		})
	}},

	"PI":  {"", func(*call) *node { return constant(doubleType, floatValue(math.Pi)) }},
	"EXP": ofFloat(math.Exp), "LN": ofFloat(math.Log), "LOG10": ofFloat(log10), "SQRT": ofFloat(math.Sqrt), "POWER": ofFloats(math.Pow),
	"LOG": ofFloats(func(base, x float64) float64 {
		switch base {
		case 10:
			return log10(x)
		case 0:
			return math.NaN()
		default:
			return math.Log(x) / math.Log(base)
		}
	}),
	"RADIANS": ofFloat(func(x float64) float64 { return x * (math.Pi / 180) }),
	"SIN":     ofFloat(math.Sin), "COS": ofFloat(math.Cos), "TAN": ofFloat(math.Tan), "COT": ofFloat(func(x float64) float64 { return 1 / math.Tan(x) }),
	"ASIN": ofFloat(math.Asin), "ACOS": ofFloat(math.Acos), "ATAN": ofFloat(math.Atan), "ATAN2": ofFloats(math.Atan2),
	"SINH": ofFloat(math.Sinh), "COSH": ofFloat(math.Cosh), "TANH": ofFloat(math.Tanh),
}
