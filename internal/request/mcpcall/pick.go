package mcpcall

import (
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// This file takes a few values out of a server's reply. Unmarshal would do it too, but it costs a
// twentieth of a small call's time. Unlike a request, a reply is read as clients read it: of a
// repeated member, the last one counts.

// A picked is a member's name, and where to put its value.
type picked struct {
	name string
	into *jsontext.Value
}

// pick reports whether text is one whole JSON object. The values that it finds are parts of text.
func pick(text []byte, wanted ...picked) bool {
	r := newReader(text)
	if token, err := r.ReadToken(); err != nil || token.Kind() != jsontext.KindBeginObject {
		return false
	}
	for r.PeekKind() != jsontext.KindEndObject {
		token, err := r.ReadToken()
		if err != nil {
			return false
		}
		name := token.String()
		value, err := r.partOf(text)
		if err != nil {
			return false
		}
		for _, w := range wanted {
			if w.name == name {
				*w.into = value
			}
		}
	}
	_, err := r.ReadToken()
	return err == nil && r.isAtEnd()
}

// itemsOf returns false, and no items, unless text is one whole list of at most 100.
func itemsOf(text []byte) (items []jsontext.Value, isList bool) {
	r := newReader(text)
	err := r.list(func() error {
		item, err := r.partOf(text)
		items = append(items, item)
		return err
	})
	if err != nil || !r.isAtEnd() {
		return nil, false
	}
	return items, true
}

// partOf reads the next value. That of ReadValue would be good only until the next read.
func (r reader) partOf(text []byte) (jsontext.Value, error) {
	value, err := r.ReadValue()
	end := int(r.InputOffset())
	return text[end-len(value) : end], err
}

func (r reader) isAtEnd() bool {
	_, err := r.ReadToken()
	return errors.Is(err, io.EOF)
}

// textOf is empty for a value that is no string.
func textOf(value jsontext.Value) string {
	if value.Kind() != jsontext.KindString {
		return ""
	}
	text, _ := jsontext.AppendUnquote(nil, value) // it mends bad UTF-8, as clients do
	return string(text)
}
