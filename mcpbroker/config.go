package mcpbroker

import (
	"cmp"
	"context"
	"html/template"
	"time"

	"github.com/mcpfamily/mcpfamily/internal/shared/mistakes"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/clients"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/ledger"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/pages"
	"github.com/mcpfamily/mcpfamily/mcpbroker/internal/store"
	"github.com/mcpfamily/mcpfamily/mcpfacade"
)

// Config configures [New]. It needs Store and Keys, which mcpaws.BrokerConfigFromEnv fills.
type Config struct {
	// Store keeps grants. Every process of a server must share it.
	Store Store
	// Keys returns the root keys as text, with white space between them. The first
	// seals, and all open. One written "retired:KEY" opens only clients' registrations
	// and machines' keys.
	// It is first called when a key is needed, and again every five minutes.
	Keys func(context.Context) (string, error)

	// AllowAnyUser is the same as the facade's. Without one of them, mcpfacade.Config.Permit is
	// required even for a single tenant: Google and GitHub log anyone in.
	AllowAnyUser bool
	// OptionalScopes are scopes that clients may ask for beyond an endpoint's own.
	// They need Entitle. A scope that the broker does not know is dropped, and a request that
	// names none gets the endpoint's own.
	OptionalScopes []string
	// Entitle returns the scopes that a user may hold, whenever they are judged. It runs before Permit.
	// The claims are the provider's, with the scopes that were consented to; a token
	// gets those that are in both lists. Without it, a user holds only Provider.RequiredScopes.
	Entitle func(context.Context, mcpfacade.Endpoint, *mcpfacade.Claims) ([]string, error)
	// HooksIgnoreClaims says that Permit and Entitle ask your own data, and rely on no claim but the
	// subject. Without it, a login ends after a day if the provider cannot give its claims again.
	HooksIgnoreClaims bool
	// Claims names the provider's claims that tools see in Claims.Raw. One that would
	// take a token past 4 KB is left out, and logged.
	Claims []string
	// ShareProviderToken turns on [Broker.ProviderToken].
	ShareProviderToken bool

	// Clients are fixed in configuration. One whose ID is a URL stands in for that
	// metadata document, which is then not fetched.
	Clients []Client
	// NoRegistration turns off dynamic registration, and the clients that used it.
	NoRegistration bool
	// NoClientDocuments turns off client IDs that are URLs.
	NoClientDocuments bool
	// AllowClient limits which clients may register, start a login or refresh. A client
	// chooses its own name, so judge by its RedirectURIs, or by an ID that is a URL. At a
	// refresh it sees the client as it was at login, and false ends that login.
	AllowClient func(context.Context, mcpfacade.Endpoint, Client) bool

	// Connections lets [Tenant.Connections] list. mcpaws.BrokerConfigFromEnv sets it if the stack has
	// BrokerOptions.Connections. Endings, blocks and bars hold with or without it.
	Connections bool
	// CutOffWithin is how soon an ended connection stops working: 30 seconds by default. In that time,
	// a process reads the store once for each connection in use, and answers 503 if it cannot.
	CutOffWithin time.Duration
	// MachineKeys lets tenants make keys, and machines use them. It needs Connections.
	MachineKeys bool
	// Workspace is required with Family.SharedPath. It turns what a user typed there, a workspace's
	// name or a work address, into an endpoint's path such as "/acme/mcp", or returns
	// mcpfacade.ErrNotFound. The text proves nothing: Permit still judges.
	Workspace func(ctx context.Context, typed string) (path string, err error)
	// EndpointsOfAssertion lets the shared URL take ID-JAGs. It returns the paths of the endpoints
	// that an assertion's claims point to, of which there must be exactly one. The claims are not
	// verified yet: they will be, against that endpoint's AssertionIssuers alone.
	EndpointsOfAssertion func(context.Context, *mcpfacade.Claims) (paths []string, err error)
	// LoginOfSignOn lets a user who came with an ID-JAG open links. It returns the subject that the endpoint's
	// provider gives that same person, or "" if they have none. Without it, they can open links only if
	// the ID-JAG's issuer is that provider.
	LoginOfSignOn func(context.Context, mcpfacade.Endpoint, *mcpfacade.Claims) (subject string, err error)
	// PrivateKeyJWT lets a client prove itself with a signed assertion, if it is fixed and has
	// keys, or its registration or metadata document names some.
	PrivateKeyJWT bool

	// OnRecord gets a record of each act on connections. The default is the facade's OnRecord, or else the log.
	OnRecord func(context.Context, mcpfacade.Record)

	// AccessTokenLifetime is 15 minutes by default. It is also how long access can outlast a no from
	// the provider or a hook.
	AccessTokenLifetime time.Duration
	// RefreshGrace is how long a refresh token still works once it has been used. Later use
	// is taken for theft, and ends the login. The default is two minutes, and the most is a day.
	RefreshGrace time.Duration
	// GrantLifetime is how long a login lasts, however often it is refreshed. The
	// default is 30 days, and the most is a year.
	GrantLifetime time.Duration

	// Brand gives an endpoint's pages a name and a logo.
	Brand func(context.Context, mcpfacade.Endpoint) Brand
	// ScopeDescriptions has the sentence that the consent page shows in place of a scope's name.
	ScopeDescriptions map[string]string
	// ConsentTemplate replaces the consent page. It is given a [ConsentPage].
	ConsentTemplate *template.Template
}

const (
	maxAccessTokenLifetime = 24 * time.Hour
	maxGrantLifetime       = ledger.MaxLifetime
)

func (c Config) withDefaults() Config {
	c.AccessTokenLifetime = cmp.Or(c.AccessTokenLifetime, 15*time.Minute)
	c.CutOffWithin = cmp.Or(c.CutOffWithin, 30*time.Second)
	c.RefreshGrace = cmp.Or(c.RefreshGrace, 2*time.Minute)
	c.GrantLifetime = cmp.Or(c.GrantLifetime, 30*24*time.Hour)
	return c
}

func (c *Config) check() error {
	var m mistakes.List
	wrong := m.Checker("mcpbroker: Config.")
	within := func(field string, value, least, most time.Duration, inWords string) {
		wrong(value < least || value > most, field, "is %v; give from %s", value, inWords)
	}
	wrong(c.Store == nil, "Store", "is nil; start from mcpaws.BrokerConfigFromEnv, or give a Store")
	wrong(c.Keys == nil, "Keys", "is nil; start from mcpaws.BrokerConfigFromEnv, "+
		"or give a function that returns the root key")
	wrong(len(c.OptionalScopes) > 0 && c.Entitle == nil, "OptionalScopes",
		"is set without Entitle, so no user could hold one; set Entitle")
	wrong(!c.Connections && c.MachineKeys, "Connections", "is false, but MachineKeys needs it, or nobody could find a "+
		"key to end it; deploy with BrokerOptions.Connections")
	within("AccessTokenLifetime", c.AccessTokenLifetime, time.Second, maxAccessTokenLifetime, "a second to a day")
	within("CutOffWithin", c.CutOffWithin, time.Second, time.Hour, "a second to an hour, such as 10 * time.Second")
	within("RefreshGrace", c.RefreshGrace, time.Second, 24*time.Hour, "a second to a day")
	within("GrantLifetime", c.GrantLifetime, time.Minute, maxGrantLifetime, "a minute to a year")
	return m.Err()
}

type (
	// Client is an MCP client: one that is fixed in [Config.Clients], or one that [Config.AllowClient] judges.
	Client = clients.Client
	// Brand is how a tenant appears on the broker's pages.
	Brand = pages.Brand
	// ConsentPage is what [Config.ConsentTemplate] is given.
	ConsentPage = pages.ConsentPage

	// Store keeps the broker's rows. Package storetest checks an implementation.
	Store = store.Store
	// IndexedStore is a [Store] that can also list rows, which [Tenant.Connections] needs.
	IndexedStore = store.IndexedStore
	// Row is one version of what a key holds.
	Row = store.Row
	// Place is where a row stands in an [IndexedStore].
	Place = store.Place
)

// ErrConflict is what a store's Put returns when another writer came first.
var ErrConflict = store.ErrConflict

// NewMemoryStore returns a store for tests, and for a server that is one process. It is an [IndexedStore].
func NewMemoryStore() Store { return store.NewMemory() }
