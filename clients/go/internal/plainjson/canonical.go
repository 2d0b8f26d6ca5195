package plainjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxLevels      = 64
	maxSafeInteger = 1<<53 - 1
)

// Canonical returns the RFC 8785 form of any JSON text. Each number becomes the nearest double.
func Canonical(text []byte) ([]byte, error) { return canonical(text, false) }

// CanonicalObject returns the RFC 8785 form of arguments or facts, given as Text takes them.
// They must be one object of at most 64 levels, in which no large number would be rounded.
func CanonicalObject(value any) ([]byte, error) {
	text, err := Text(value)
	if err != nil {
		return nil, err
	}
	if text == "" {
		return []byte("{}"), nil
	}
	form, err := canonical([]byte(text), true)
	if err == nil && form[0] != '{' {
		return nil, errors.New("the value is not a JSON object")
	}
	return form, err
}

func canonical(text []byte, strict bool) ([]byte, error) {
	decoder := jsontext.NewDecoder(bytes.NewReader(text))
	for {
		token, err := decoder.ReadToken()
		switch {
		case err == io.EOF:
			form := jsontext.Value(bytes.Clone(text))
			if err := form.Canonicalize(); err != nil {
				return nil, err
			}
			return form, nil
		case err != nil:
			return nil, err
		case strict && decoder.StackDepth() > maxLevels:
			return nil, fmt.Errorf("the value has more than %d levels", maxLevels)
		case token.Kind() == '0':
			if err := checkNumber(token.String(), strict); err != nil {
				return nil, fmt.Errorf("the number at %q %w", decoder.StackPointer(), err)
			}
		}
	}
}

func checkNumber(text string, strict bool) error {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return errors.New("is not finite")
	}
	size := math.Abs(number)
	if !strict || size < maxSafeInteger {
		return nil
	}
	// Two texts this close to one double compare as their significant digits do.
	sent, kept := digits(text), digits(strconv.FormatFloat(number, 'e', -1, 64))
	if sent > kept || (sent < kept && size > maxSafeInteger) {
		return errors.New("would be rounded: send it as a string")
	}
	return nil
}

func digits(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}
