package rows

import (
	"github.com/tailrace-cdc/tailrace/internal/change"
)

// appendStored appends a value as a row image stores it. Its length has been checked against the type.
func (c *column) appendStored(v *change.Vector, value []byte) (err error) {
	switch t := &c.Type; t.Kind {
	case change.Int:
		if t.Unsigned {
			v.AppendUint(change.Uint(value))
		} else {
			v.AppendUint(uint64(change.Signed(value)))
		}
	case change.Float, change.Double, change.Date:
		v.AppendUint(change.Uint(value))
	case change.Text:
		if t.Shape == "" {
			return c.appendText(v, value)
		}
		v.Data = appendShaped(v.Data, t.Shape, value)
		v.EndValue()
	case change.Enum, change.Set:
		return c.appendLabels(v, change.Uint(value))
	case change.Decimal:
		digits, negative := unpackDecimal(value, int(t.Size), t.Scale)
		v.Data = digits.Append(v.Data, negative, v.Width)
		v.EndValue()
	case change.DateTime:
		const signBit = 1 << 39
		moment := civilOfPacked(bigEndian(value[:5]) &^ signBit)
		moment.Micro = int(fraction(value[5:]))
		v.AppendUint(moment.Pack())
	case change.Timestamp:
		v.AppendUint(bigEndian(value[:4])*1e6 + fraction(value[4:]))
	case change.Time:
		v.AppendUint(uint64(storedTime(value)))
	case change.Year:
		year := uint64(value[0])
		if year != 0 {
			year += 1900
		}
		v.AppendUint(year)
	case change.Bit:
		v.AppendUint(bigEndian(value))
	case change.JSON:
		v.Data, err = appendJSON(v.Data, value, c.jsonStyle)
		v.EndValue()
	case change.Binary, change.Geometry, change.Embedding:
		v.Data = append(v.Data, value...)
		if padding := int(t.Size) - len(value); t.Fixed && padding > 0 { // the binlog strips it
			v.Data = append(v.Data, make([]byte, padding)...)
		}
		v.EndValue()
	}
	return err
}

// fraction reads the 0 to 3 bytes that hold two decimal digits each, as microseconds.
func fraction(b []byte) uint64 { return bigEndian(b) * change.Pow10[6-2*len(b)] }

// civilOfPacked reads MySQL's packed date and time, without its fraction.
func civilOfPacked(n uint64) change.Civil {
	months := int(n >> 22)
	return change.Civil{Year: months / 13, Month: months % 13, Day: int(n >> 17 & 31),
		Hour: int(n >> 12 & 31), Minute: int(n >> 6 & 63), Second: int(n & 63)}
}

// storedTime reads a TIME, whose clock and fraction together form one biased number.
func storedTime(value []byte) int64 {
	biased := int64(bigEndian(value)) - 1<<(8*len(value)-1)
	fractionBytes := len(value) - 3
	return packedTime(biased, 8*fractionBytes, int64(change.Pow10[6-2*fractionBytes]))
}

// packedTime turns a signed clock with fractionBits bits of fraction, counted in unit, into microseconds.
func packedTime(packed int64, fractionBits int, unit int64) int64 {
	sign := int64(1)
	if packed < 0 {
		sign, packed = -1, -packed
	}
	clock := packed >> fractionBits
	seconds := (clock>>12&1023)*3600 + (clock>>6&63)*60 + clock&63
	return sign * (seconds*1e6 + packed&(1<<fractionBits-1)*unit)
}

// A packed DECIMAL is big-endian groups of nine digits in four bytes, with a
// shorter group at each end. The first bit is flipped, and a negative number has all bits flipped.
const groupDigits = 9

var groupBytes = [groupDigits + 1]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}

func packedDecimalSize(precision, scale int) int {
	whole := precision - scale
	return whole/groupDigits*4 + groupBytes[whole%groupDigits] + scale/groupDigits*4 + groupBytes[scale%groupDigits]
}

func unpackDecimal(value []byte, precision, scale int) (digits change.Digits, negative bool) {
	negative = value[0]&0x80 == 0
	signBit := uint64(0x80)
	take := func(count int) {
		if count == 0 {
			return
		}
		size := groupBytes[count]
		group := bigEndian(value[:size]) ^ signBit<<(8*size-8)
		if negative {
			group ^= 1<<(8*size) - 1
		}
		value, signBit = value[size:], 0
		digits.Push(group, count)
	}
	whole := precision - scale
	take(whole % groupDigits)
	for range whole/groupDigits + scale/groupDigits {
		take(groupDigits)
	}
	take(scale % groupDigits)
	return digits, negative
}
