package mcpbroker

import (
	"errors"
	"strings"

	"github.com/mcpfamily/mcpfamily/mcpfacade"
)

// checkStillConnected is for a task's step, which has its caller's claims and no token. It reads
// the store, so an ending stops the next step whether or not Config.CutOffWithin is set.
func (b *Broker) checkStillConnected(x *request) error {
	switch {
	case x.Grant.ID != "":
		return b.checkLoginLives(x)
	case strings.HasPrefix(x.Claims.Subject, keyIDPrefix) && b.config.MachineKeys:
		_, err := b.liveKey(x, x.Claims.Subject, mcpfacade.ErrInvalidToken)
		return err
	}
	return b.checkFixedMachineLives(x)
}

func (b *Broker) checkLoginLives(x *request) error {
	if !acceptsIssuer(x.Provider, x.Claims.Issuer, isEnterprise(x.Grant.ID)) {
		return mcpfacade.ErrInvalidToken
	}
	_, err := b.liveGrant(x, x.Grant, nil)
	if errors.Is(err, errGrantOver) {
		return mcpfacade.ErrInvalidToken
	}
	return err
}

// checkFixedMachineLives has no grant to read, so it goes by when the machine got its token.
func (b *Broker) checkFixedMachineLives(x *request) error {
	c := b.clientOf(x.Claims.ClientID, nil)
	if !c.isFixed || !c.isMachine() || !c.mayUse(x.Endpoint) {
		return mcpfacade.ErrInvalidToken
	}
	if !b.config.Connections {
		return nil
	}
	tenant, err := b.getTenantRow(x, tenantKey(x.Endpoint.Tenant()))
	if err != nil {
		return err
	}
	if of := appOf(c.ID); tenant.ends("", origin{Created: x.ConnectedAt}, of) || !tenant.allows(of) {
		return mcpfacade.ErrInvalidToken
	}
	return nil
}
