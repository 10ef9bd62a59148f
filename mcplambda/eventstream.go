package mcplambda

import (
	"bytes"
	"encoding/json"
	"mime"
	"net/http"
	"strings"
	"time"
)

// This file has what a streamWriter does for server-sent events. The gateway cuts off
// a reply that has been idle for five minutes, and MCP servers send no keep-alives.

const (
	eventStreamType = "text/event-stream"
	// A stream that was idle from one tick to the next gets a keep-alive.
	keepAliveInterval = 10 * time.Second
	// lastChance is how long a handler may take to show what kind of reply it has.
	lastChance = 4 * time.Minute
)

var errLateReply = &fault{http.StatusInternalServerError, "the function's late reply cannot be sent as an event"}

type eventStream struct {
	// isWelcome means that the client takes an event stream as the answer to its call.
	isWelcome     bool
	carriesEvents bool
	// wrapsJSON means that the stream was opened for a handler that then answered in JSON.
	wrapsJSON, inFrame bool
	wasBusy            bool
	// inLine and inEvent say what the last bytes left unfinished.
	inLine, inEvent bool
}

func acceptsEvents(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.Contains(strings.Join(r.Header["Accept"], ","), eventStreamType)
}

func mediaTypeOf(header http.Header) string {
	mediaType, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	return mediaType
}

// isEventStream is false for a compressed one, to which nothing can be added.
func isEventStream(header http.Header) bool {
	return header.Get("Content-Encoding") == "" && mediaTypeOf(header) == eventStreamType
}

func (s *eventStream) noteSent(data []byte) {
	endsLine := data[len(data)-1] == '\n'
	endsEvent := bytes.HasSuffix(data, []byte("\n\n")) || bytes.HasSuffix(data, []byte("\n\r\n")) ||
		(!s.inLine && string(data) == "\n")
	s.wasBusy, s.inLine, s.inEvent = true, !endsLine, !endsEvent
}

// keepAlive runs at each tick. The Go SDK writes nothing, not even its headers, until
// a tool has something to say, so this may have to open the stream itself.
func (w *streamWriter) keepAlive(waited time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.status != 0 && isEventStream(w.sent):
		_ = w.flush(nil) // the handler's next write gets any error
	case w.status == 0 && !w.isOpen && w.isWelcome && (isEventStream(w.sent) || waited >= lastChance):
		w.openEarly()
	}
	if w.carriesEvents && w.failed == nil && !w.wasBusy && !w.inLine {
		comment := ": keep-alive\n"
		if !w.inEvent {
			comment += "\n"
		}
		_ = w.send([]byte(comment))
	}
	w.wasBusy = false
}

func (w *streamWriter) openEarly() {
	if w.sent == nil {
		w.sent = http.Header{}
	}
	w.sent.Del("Content-Length")
	w.sent.Del("Content-Encoding")
	w.sent.Set("Content-Type", eventStreamType)
	w.open(newReply(http.StatusOK, w.sent, nil))
}

// joinOpenStream fits a handler's reply into the stream that was opened without it.
func (w *streamWriter) joinOpenStream() {
	switch {
	case isEventStream(w.sent), w.status == http.StatusAccepted:
	case mediaTypeOf(w.sent) == "application/json" && w.sent.Get("Content-Encoding") == "":
		w.wrapsJSON = true
	default:
		w.failed = errLateReply
	}
}

var withoutLineEnds = strings.NewReplacer("\r", " ", "\n", " ")

// framed makes a piece of a JSON reply part of one event. Other replies stay as they are.
func (s *eventStream) framed(data []byte) []byte {
	if !s.wrapsJSON || len(data) == 0 {
		return data
	}
	text := withoutLineEnds.Replace(string(data))
	if !s.inFrame {
		text, s.inFrame = "event: message\ndata: "+text, true
	}
	return []byte(text)
}

func (w *streamWriter) endFrame() {
	if w.inFrame {
		_ = w.send([]byte("\n\n")) // nobody is left to tell
	}
}

// sendLastEvent answers a JSON-RPC call that will now get no result. Without it, some
// clients wait for their own timeout.
func (w *streamWriter) sendLastEvent(failed *fault) {
	var call struct{ ID json.RawMessage }
	if !w.carriesEvents || w.inEvent || json.Unmarshal([]byte(w.event.Body), &call) != nil || call.ID == nil {
		return
	}
	const internalError = -32603
	message, _ := json.Marshal(map[string]any{ // the ID was valid JSON
		"jsonrpc": "2.0", "id": call.ID, "error": map[string]any{"code": internalError, "message": failed.message},
	})
	_ = w.send([]byte("event: message\ndata: " + string(message) + "\n\n")) // nobody is left to tell
}
