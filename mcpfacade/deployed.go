package mcpfacade

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/mcpfamily/mcpfamily/internal/request/links"
	"github.com/mcpfamily/mcpfamily/internal/shared/deployenv"
	"github.com/mcpfamily/mcpfamily/internal/shared/mistakes"
)

// deployed is what the stack has made for the function, beside the family.
type deployed struct {
	hasQuotas, hasTasks, hasTrail, hasFiles bool
	// backOffice is the right that this copy of the function serves, or empty.
	backOffice string
	ownRoutes  []string
	// servedRoutes is nil except under "mcproutes serve", which sees the whole API.
	servedRoutes []string
}

func readDeployed(prefix string) (*deployed, error) {
	isSet := func(name string) bool { return os.Getenv(prefix+name) != "" }
	d := &deployed{
		hasQuotas:  isSet(deployenv.QuotaTable) || isSet(deployenv.QuotaLocalDir),
		hasTasks:   isSet(deployenv.TaskTable) || isSet(deployenv.TaskLocalDir),
		hasFiles:   isSet(deployenv.FileDays),
		hasTrail:   isSet(deployenv.TrailDays),
		backOffice: os.Getenv(prefix + deployenv.BackOffice),
	}
	lists := map[string]*[]string{deployenv.OwnRoutes: &d.ownRoutes, deployenv.ServedRoutes: &d.servedRoutes}
	for name, into := range lists {
		if !isSet(name) {
			continue
		}
		if err := json.Unmarshal([]byte(os.Getenv(prefix+name)), into); err != nil {
			return nil, fmt.Errorf("mcpfacade: %s is no JSON list of route keys (%w); let the stack set it", prefix+name, err)
		}
	}
	return d, nil
}

// compareWithStack notes where the stack and the function disagree. It runs once the routes have been added.
//
// An unused quota would serve without limit, and an unused trail would lose records, so those always stop
// the start. The rest harms only itself, and a stack and its code may be deployed apart. So it stops the
// start on a developer's machine, and is a warning on AWS.
func (f *facade) compareWithStack(m *mistakes.List) {
	d := f.deployed
	if d == nil {
		return
	}
	m.Checker(inConfig)(d.hasQuotas && f.Quota == nil, "Quota", "is nil, but the stack has Quotas, so no limit would "+
		"hold; add quota.Add(app, mcpfacade.Quota{Limits: ...}), or set it, or remove that prop")

	m.Checker(inConfig)(d.hasTrail && f.Trail == nil, "Trail", "is nil, but the stack has TrailDays, so no record would "+
		"be kept; add trail.Add(app), or set it to what trail.FromEnv returns, or remove that prop")

	var lesser mistakes.List
	wrong := lesser.Checker(inConfig)
	wrong(d.hasTasks && f.Tasks == nil, "Tasks", "is nil, but the stack has a task worker; add tasks.Add(app, nil), "+
		"or set it to what mcptasks.New returns, or remove that prop")
	wrong(d.hasFiles && !f.storesFiles(), "Links", "has no store of files, but the stack has FileDays; "+
		"add bucket.Add(app, nil), or remove that prop")
	for _, key := range f.ownRoutesWithoutHandler() {
		wrong(true, "OwnRoutes", "lacks %q, which the stack has; set OwnHandler, or add OwnRoutes[%[1]q]", key)
	}
	for _, key := range f.ownRoutesNotServed() {
		wrong(true, "OwnRoutes", "has %q, which the stack lacks; add OwnRoutes: []string{%[1]q} to the server's props", key)
	}
	wrong(f.OwnHandler != nil && len(d.ownRoutes) == 0, "OwnHandler", "is set, but the stack has no route for it; "+
		`add one to the server's props, as in OwnRoutes: []string{"GET /health"}`)

	if d.servedRoutes != nil {
		m.AddError(lesser.Err())
	} else if len(lesser) > 0 {
		f.Logger.Warn(lesser.Error())
	}
}

func (f *facade) storesFiles() bool {
	var uses links.Uses
	_ = uses.Add(f.Links) // the broker has reported any mistake
	return uses.Kinds[links.Download] != nil
}
