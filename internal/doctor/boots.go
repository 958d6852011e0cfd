package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"kindling/internal/naming"
	"kindling/internal/service"
)

// This file checks what the next machine needs in order to boot.

// maxMachinesRead bounds how many waiting machines are read for their roles.
const maxMachinesRead = 1000

func (e *examination) checkRing(ctx context.Context) (Finding, error) {
	keys, err := e.keys()
	if err != nil {
		return Finding{}, err
	}
	if e.tryRing != nil {
		if cause := e.tryRing(ctx); cause != nil {
			return failed(fmt.Sprint("it cannot be written, so no key can be rotated or retired: ", cause),
				"let the service write it: see the folder's owner, or the policies of the secret and its KMS key"), nil
		}
	}
	return passed("key %s is current, of %d", keys[len(keys)-1].ID, len(keys)), nil
}

// checkFleets finds what would fail, or hold up, the next machine of each fleet.
func (e *examination) checkFleets(ctx context.Context) (Finding, error) {
	keys, err := e.keys()
	if err != nil {
		return Finding{}, err
	}
	fleets, err := e.activeFleets()
	if err != nil {
		return Finding{}, err
	}
	var withoutKey, atLimit []string
	for _, f := range fleets {
		isItsKey := func(key service.KeyInfo) bool { return key.ID == f.CurrentGeneration().KeyID }
		if !slices.ContainsFunc(keys, isItsKey) {
			withoutKey = append(withoutKey, f.Name)
		}
		full, err := e.service.Fleets.IsAtLimit(ctx, f)
		if err != nil {
			return Finding{}, err
		}
		if full {
			atLimit = append(atLimit, f.Name)
		}
	}
	switch {
	case len(withoutKey) > 0:
		return failed("the ring has lost the key of "+naming.Summarize(withoutKey),
			"restore the ring's previous version, or give each a new pointer, "+
				"as in `kindling fleet rotate "+withoutKey[0]+" --grace 0`"), nil
	case len(atLimit) > 0:
		return warning("this hour's limit is used up for "+naming.Summarize(atLimit),
			"see `kindling fleet show "+atLimit[0]+"`; if the machines are yours, raise `limit`"), nil
	default:
		return passed("%d active", len(fleets)), nil
	}
}

// findRequiredRoles keeps the roles that it finds even if it cannot read everything.
func (e *examination) findRequiredRoles(ctx context.Context) (Finding, error) {
	roles, machinesErr := e.service.Machines.RolesOfWaiting(ctx, maxMachinesRead)
	fleets, fleetsErr := e.activeFleets()
	for _, f := range fleets {
		if f.Options.RequireRole != "" {
			roles = append(roles, f.Options.RequireRole)
		}
	}
	slices.Sort(roles)
	e.requiredRoles = slices.Compact(roles)
	return passed("%d in use", len(e.requiredRoles)), cmp.Or(machinesErr, fleetsErr)
}
