package mcplambda

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/mcpfamily/mcpfamily/internal/request/rpcreply"
	"github.com/mcpfamily/mcpfamily/internal/shared/frontdoor"
)

var errTooLarge = errors.New("mcplambda: the reply is over Lambda's limit of 6 MB once encoded; return less, " +
	"or a link to the data")

type responseWriter struct {
	header     http.Header
	sent       http.Header // header as it was at WriteHeader
	status     int
	body       bytes.Buffer
	overflowed bool
}

func (w *responseWriter) Header() http.Header { return w.header }

func (w *responseWriter) WriteHeader(status int) {
	if w.status == 0 && status >= http.StatusOK {
		w.status, w.sent = status, w.header.Clone()
	}
}

func (w *responseWriter) Write(data []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	if w.overflowed || w.body.Len()+len(data) > frontdoor.MaxPayloadBytes {
		w.overflowed = true
		return 0, errTooLarge
	}
	return w.body.Write(data)
}

// Flush sends nothing, but lets a handler that writes a finite event stream run.
func (w *responseWriter) Flush() { w.WriteHeader(http.StatusOK) }

// saidNothing reports whether the reply would be an empty 200.
func (w *responseWriter) saidNothing() bool {
	return (w.status == 0 || w.status == http.StatusOK) && w.body.Len() == 0 && !w.overflowed
}

func (w *responseWriter) reply(method string) (reply response, fits bool) {
	w.WriteHeader(http.StatusOK)
	body := w.body.Bytes()
	reply = newReply(w.status, w.sent, body)
	switch {
	case !hasBody(method, w.status):
	case utf8.Valid(body):
		reply.Body = string(body)
	default:
		reply.Body, reply.IsBase64Encoded = base64.StdEncoding.EncodeToString(body), true
	}
	return reply, !w.overflowed && fitsLambda(reply)
}

// tooLargeReply takes the place of a reply that does not fit.
func (w *responseWriter) tooLargeReply(event *request) response {
	body, _ := bodyOf(event) // the handler has been given it
	answer := rpcreply.TooLarge([]byte(body))
	if answer == nil || w.status != http.StatusOK {
		return errorReply(http.StatusInternalServerError, errTooLarge.Error())
	}
	// The handler's headers stay, since a page on another origin needs them to read this.
	w.sent.Set("Content-Type", "application/json")
	w.sent.Del("Content-Length")
	w.sent.Del("Content-Encoding")
	text, _ := json.Marshal(answer) // it has only text, and an ID that was parsed
	reply := newReply(http.StatusOK, w.sent, nil)
	if reply.Body = string(text); !fitsLambda(reply) {
		return errorReply(http.StatusInternalServerError, errTooLarge.Error())
	}
	return reply
}

// newReply returns a reply without its body, the start of which may show its type.
func newReply(status int, header http.Header, start []byte) response {
	reply := response{StatusCode: status, Headers: map[string]string{}}
	if _, set := header["Content-Type"]; !set && len(start) > 0 {
		reply.Headers["Content-Type"] = http.DetectContentType(start)
	}
	for name, values := range header {
		if http.CanonicalHeaderKey(name) == "Set-Cookie" {
			reply.Cookies = append(reply.Cookies, values...)
		} else if len(values) > 0 {
			reply.Headers[name] = strings.Join(values, ", ")
		}
	}
	return reply
}

func hasBody(method string, status int) bool {
	return method != http.MethodHead && status != http.StatusNoContent && status != http.StatusNotModified
}

func fitsLambda(reply response) bool {
	size := len(reply.Body)
	for name, value := range reply.Headers {
		size += len(name) + len(value) + len(`"":"",`)
	}
	for _, cookie := range reply.Cookies {
		size += len(cookie) + len(`"",`)
	}
	// Escaping makes one byte six at most, so only a large reply needs measuring.
	const maxGrowth, roomForNames = 6, 1 << 10
	if maxGrowth*(size+roomForNames) < frontdoor.MaxPayloadBytes {
		return true
	}
	mayGrow := size - len(reply.Body) + countEscaped(reply.Body) + roomForNames
	return size+maxGrowth*mayGrow < frontdoor.MaxPayloadBytes || encodedSize(reply) <= frontdoor.MaxPayloadBytes
}

// countEscaped counts the bytes of UTF-8 text that JSON may escape. 0xE2 starts U+2028 and U+2029.
func countEscaped(text string) (count int) {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c == '"' || c == '\\' || c == 0xE2 {
			count++
		}
	}
	return count
}

func encodedSize(reply response) int {
	encoded, _ := encode(reply) // strings and maps of strings always encode
	return len(encoded)
}

// encode writes a reply as aws-lambda-go does, but for a newline at its end.
func encode(reply any) ([]byte, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(reply)
	return encoded.Bytes(), err
}

// errorReply has the shape of the gateway's own errors.
func errorReply(status int, message string) response {
	body, _ := json.Marshal(map[string]string{"message": message})
	return response{StatusCode: status, Headers: map[string]string{"Content-Type": "application/json"}, Body: string(body)}
}
