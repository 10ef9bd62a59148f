// Package deployenv is the agreement between the construct, which tells a
// function what was deployed, and the facade, which reads it.
package deployenv

import (
	"os"
	"slices"
	"strings"
)

// PrefixesOf returns each prefix under which this process has a variable, such as "" and "PARTNER_".
func PrefixesOf(name string) (prefixes []string) {
	for _, variable := range os.Environ() {
		whole, value, _ := strings.Cut(variable, "=")
		if prefix, isIt := strings.CutSuffix(whole, name); isIt && value != "" {
			prefixes = append(prefixes, prefix)
		}
	}
	slices.Sort(prefixes)
	return prefixes
}

// The names of the environment variables, before any prefix.
const (
	Family            = "MCP_FAMILY"
	BaseURL           = "MCP_BASE_URL"
	Endpoint          = "MCP_ENDPOINT"
	AllowedOrigins    = "MCP_ALLOWED_ORIGINS"
	SessionTable      = "MCP_SESSION_TABLE"
	SessionTTLMinutes = "MCP_SESSION_TTL_MINUTES"
	// Buffered is "true" if the server's front door is an HTTP API, which never asks for a stream.
	Buffered = "MCP_BUFFERED"
	// OwnRoutes has the keys of the server's OwnRoutes, as a JSON list.
	OwnRoutes = "MCP_OWN_ROUTES"
	// SecretPrefix, and then a name from the server's Secrets, has that secret's ARN or name.
	SecretPrefix = "MCP_SECRET_"
	// ServedRoutes is set by "mcproutes serve" alone. It has the keys of the API's routes that are
	// no part of a family, as a JSON list.
	ServedRoutes = "MCP_SERVED_ROUTES"
)

// The broker's variables.
const (
	BrokerTable       = "MCP_BROKER_TABLE"
	BrokerKeys        = "MCP_BROKER_KEYS"        // the secret's ARN
	BrokerConnections = "MCP_BROKER_CONNECTIONS" // "true" if the table has ConnectionsIndex
	UserPoolIssuer    = "MCP_USER_POOL_ISSUER"
	UserPoolClientID  = "MCP_USER_POOL_CLIENT_ID"
	// BrokerLocalDir is set by "mcproutes serve" in the place of the table and the secret.
	BrokerLocalDir = "MCP_BROKER_LOCAL_DIR"
)

// The variables of quotas. The second is set by "mcproutes serve" in the place of the first.
const (
	QuotaTable    = "MCP_QUOTA_TABLE"
	QuotaLocalDir = "MCP_QUOTA_LOCAL_DIR"
)

// The variables of the trail. The last is set by "mcproutes serve" in the place of the table.
const (
	TrailDays     = "MCP_TRAIL_DAYS"
	TrailTable    = "MCP_TRAIL_TABLE"
	TrailLocalDir = "MCP_TRAIL_LOCAL_DIR"
)

// The metric that counts the records which could not be stored. Its dimension has the trail table's name.
const (
	TrailNamespace = "MCP"
	TrailMetric    = "LostRecords"
	TrailDimension = "Table"
)

// The variables of files. The last two are set by "mcproutes serve" in the place of the bucket.
const (
	FileDays     = "MCP_FILE_DAYS"
	FileBucket   = "MCP_FILE_BUCKET"
	FileLocalDir = "MCP_FILE_LOCAL_DIR"
	FileLocalURL = "MCP_FILE_LOCAL_URL"
)

// BackOffice is set only in the two copies of a function that a back office invokes. It has one of the
// two rights, and that is all that the copy serves.
const (
	BackOffice = "MCP_BACK_OFFICE"
	MayRead    = "read"
	MayAct     = "act"
)

// The names that those tables, and the broker's folder, have inside.
const (
	KeyAttribute       = "id"
	ExpiryAttribute    = "expiresAt"
	ConnectionsIndex   = "connections"
	ListAttribute      = "list"
	PositionAttribute  = "position"
	BrokerLocalKeyFile = "keys"
)

// The variables of tasks. The last is set by "mcproutes serve" in the place of the table and the queue.
const (
	TaskTable    = "MCP_TASK_TABLE"
	TaskQueue    = "MCP_TASK_QUEUE"   // its URL
	TaskWorkers  = "MCP_TASK_WORKERS" // how many steps may run at once
	TaskLocalDir = "MCP_TASK_LOCAL_DIR"
)

// The names that the task table, and the folder that stands for it, have inside.
const (
	DueIndex     = "due"
	DueAttribute = "dueAt"
	// TaskLocalQueue is a folder with a file for each message. A file's name starts with the time
	// to deliver it, in Unix milliseconds, and ends with TaskLocalSuffix once it is whole.
	TaskLocalQueue  = "queue"
	TaskLocalSuffix = ".message"
)
