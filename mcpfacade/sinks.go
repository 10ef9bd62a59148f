package mcpfacade

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/mcpfamily/mcpfamily/internal/request/mcpcall"
)

// fields has a record under the names that both sinks write, without what is empty.
func (r Record) fields() []slog.Attr {
	const usualFields = 16
	fields := append(make([]slog.Attr, 0, usualFields),
		slog.Int("status", r.Status), slog.Float64("durationMs", float64(r.Duration.Microseconds())/1000))
	for _, field := range [...][2]string{
		{"requestId", r.RequestID}, {"endpoint", r.Endpoint}, {"tenant", r.Tenant}, {"role", string(r.Role)},
		{"issuer", r.Issuer}, {"user", r.User}, {"client", r.Client}, {"method", r.Method}, {"name", r.Name},
		{"code", r.Code}, {"reason", r.Reason}, {"connection", r.Connection}, {"app", r.App}, {"act", r.Act},
		{"actor", r.Actor}, {"makerIssuer", r.MakerIssuer}, {"maker", r.Maker}, {"task", r.Task},
	} {
		if field[1] != "" {
			fields = append(fields, slog.String(field[0], field[1]))
		}
	}
	if r.Units != 0 {
		fields = append(fields, slog.Int("units", r.Units))
	}
	if r.Facts != "" {
		fields = append(fields, slog.Any("facts", r.Facts.Map()))
	}
	return fields
}

const recordMessage = "mcp request"

// LogRecords returns a [Config.OnRecord] that logs each record, at the level Info, with
// the message "mcp request". A nil logger means [slog.Default].
//
// A field has its name in [Record] with a small first letter, except for requestId and durationMs.
// Those that are empty are left out.
func LogRecords(logger *slog.Logger) func(context.Context, Record) {
	return func(ctx context.Context, r Record) {
		// The logger's own methods would walk the stack at each request, only to find this line.
		if handler := cmp.Or(logger, slog.Default()).Handler(); handler.Enabled(ctx, slog.LevelInfo) {
			line := slog.NewRecord(time.Now(), slog.LevelInfo, recordMessage, 0)
			line.AddAttrs(r.fields()...)
			_ = handler.Handle(ctx, line) // a lost line is no reason to fail a request
		}
	}
}

// EmitMetrics returns a [Config.OnRecord] that writes each record as one line in
// CloudWatch's embedded metric format. In Lambda, give it os.Stdout. The namespace's
// default is "MCP".
//
// The one dimension is Tenant. Requests whose tenant was not verified share the value
// "(unverified)", so that no caller can make new metrics.
func EmitMetrics(w io.Writer, namespace string) func(context.Context, Record) {
	type object = map[string]any
	directives := []object{{
		"Namespace":  cmp.Or(namespace, "MCP"),
		"Dimensions": [][]string{{"Tenant"}},
		"Metrics": []object{
			{"Name": "Requests", "Unit": "Count"}, {"Name": "Refusals", "Unit": "Count"},
			{"Name": "OverQuota", "Unit": "Count"}, {"Name": "ServerErrors", "Unit": "Count"},
			{"Name": "durationMs", "Unit": "Milliseconds"},
		},
	}}
	var mu sync.Mutex
	return func(_ context.Context, r Record) {
		failed := r.Status >= http.StatusInternalServerError
		line := object{
			"_aws": object{"Timestamp": r.Time.UnixMilli(), "CloudWatchMetrics": directives},
			"msg":  recordMessage, "Tenant": r.tenantDimension(), "Requests": 1,
			"Refusals":     oneIf(r.Code != "" && r.Code != codeNoToken && !failed && !mcpcall.IsFailureCode(r.Code)),
			"OverQuota":    oneIf(r.Status == http.StatusTooManyRequests || r.Code == codeQuotaExceeded),
			"ServerErrors": oneIf(failed),
		}
		if r.Act != "" || r.Method == methodOfTaskEnd {
			line = object{"msg": recordMessage} // it is no request, so it has no metrics
		}
		for _, field := range r.fields() {
			line[field.Key] = field.Value.Any()
		}
		mu.Lock()
		defer mu.Unlock()
		_ = json.NewEncoder(w).Encode(line) // a lost line is no reason to fail a request
	}
}

// tenantDimension is in ASCII, as CloudWatch demands.
func (r Record) tenantDimension() string {
	if !r.TenantVerified {
		return "(unverified)"
	}
	// A dimension may not start with a colon either. An escaped name has no bracket.
	escaped := strings.ReplaceAll(url.PathEscape(r.Tenant), ":", "%3A")
	const maxBytes = 1024
	return cmp.Or(escaped[:min(len(escaped), maxBytes)], "(none)")
}

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
