package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"kindling/api"
	"kindling/client"
	"kindling/internal/bootclient"
	"kindling/internal/naming"
)

// This file has the doctor's checks whose names begin with "trial". They do what an operator and a
// machine do, with a machine and a fleet that are deleted afterwards.

// throwawayLifetime makes a throwaway machine expire soon, in case the doctor is killed before it deletes it.
const throwawayLifetime = api.Duration(10 * time.Minute)

func newThrowawayName() string { return naming.TrialPrefix + strings.ToLower(rand.Text()[:10]) }

// checkThrowawayMachine creates, boots and deletes a machine, and reports whether it booted.
func (d *doctor) checkThrowawayMachine(ctx context.Context) (booted bool) {
	name := newThrowawayName()
	m, err := d.createThrowawayMachine(ctx, name)
	d.addFinding(err, checkText{
		name:   "trial: create",
		passed: name,
		fix:    "let the admin function's role write to the table and the bucket, and use their KMS key",
	})
	if err == nil {
		booted = d.checkBoot(ctx, name, m)
	}

	// Even a create that failed or was interrupted may have left a record.
	_, err = d.admin.DeleteMachine(context.WithoutCancel(ctx), name, api.DeleteMachineRequest{})
	if !booted && client.IsNotFound(err) {
		return false
	}
	d.addFinding(err, checkText{
		name:   "trial: delete",
		passed: "the record is gone",
		fix:    "mend the cause, then run `kindling machine delete " + name + "`",
	})

	// The replay comes after the delete, because a replay for a machine that exists raises an alarm.
	if booted && err == nil {
		d.checkReplayIsRefused(ctx, m)
	}
	return booted
}

func (d *doctor) createThrowawayMachine(ctx context.Context, name string) (*bootclient.Machine, error) {
	created, err := d.admin.CreateMachine(ctx, name, api.CreateMachineRequest{
		Config:  []byte(sampleConfig),
		Options: api.Options{Window: throwawayLifetime},
		TTL:     throwawayLifetime,
	})
	if err != nil {
		return nil, err
	}
	return d.newBootClient([]byte(created.Pointer), adminRetryFor)
}

// checkBoot checks the fetch, the check-in and the purge. It stops at the first that fails.
func (d *doctor) checkBoot(ctx context.Context, name string, m *bootclient.Machine) (passed bool) {
	err := fetchAndCompare(ctx, m, []byte(sampleConfig))
	d.addFinding(err, checkText{
		name:   "trial: fetch",
		passed: "the config came back byte for byte, through " + m.Pointer.Endpoint,
		fix: "check that this address resolves and is open to machines; " +
			"a 403 from the bucket is its policy, or its KMS key's, refusing the register function's role",
	})
	if err != nil {
		return false
	}

	_, err = m.CheckIn(ctx)
	d.addFinding(err, checkText{
		name:   "trial: check-in",
		passed: "registered",
		fix:    "read the register function's log under the request's ID",
	})
	if err != nil {
		return false
	}

	err = d.verifyPurged(ctx, name)
	d.addFinding(err, checkText{
		name:   "trial: purge",
		passed: "the object is absent, in every version",
		fix: "let the register function's role use s3:DeleteObject and s3:DeleteObjectVersion; " +
			"Object Lock and MFA delete prevent them too",
	})
	return err == nil
}

func (d *doctor) verifyPurged(ctx context.Context, name string) error {
	receipt, err := d.admin.Receipt(ctx, name)
	if err != nil {
		return err
	}
	if receipt.Machine.PurgedAt == nil || !receipt.ObjectAbsent {
		return errors.New("the bundle is still stored after the check-in")
	}
	return nil
}

func (d *doctor) checkReplayIsRefused(ctx context.Context, m *bootclient.Machine) {
	err := m.Fetch(ctx)
	switch {
	case err == nil:
		err = errors.New("the spent pointer still works")
	case api.ReasonOf(err) == api.ReasonDeleted:
		err = nil
	}
	d.addFinding(err, checkText{
		name:   "trial: replay",
		passed: "the spent pointer is refused",
		fix:    "turn off any cache in front of the API",
	})
}

// checkThrowawayFleet fetches a config as a machine of a new fleet. For that the register function
// needs rights that it does not use for a single machine. It reports whether the fetch succeeded.
func (d *doctor) checkThrowawayFleet(ctx context.Context) (fetched bool) {
	name := newThrowawayName()
	err := d.applyFleetAndFetch(ctx, name)
	d.addFinding(err, checkText{
		name:   "trial: fleet",
		passed: "a machine of a new fleet got its config",
		fix: "let the admin function's role write under fleets/, " +
			"and the register function's read there, write under machines/ and use dynamodb:UpdateItem",
	})

	ctx = context.WithoutCancel(ctx)
	_, fleetErr := d.admin.DeleteFleet(ctx, name)
	if client.IsNotFound(fleetErr) {
		return false
	}
	machinesErr := d.deleteMachinesOfFleet(ctx, name)
	d.addFinding(cmp.Or(fleetErr, machinesErr), checkText{
		name:   "trial: fleet delete",
		passed: "the fleet and its machine are gone",
		fix: "mend the cause, then run `kindling fleet delete " + name + "` " +
			"and `kindling machine prune --fleet " + name + "`",
	})
	return err == nil
}

func (d *doctor) applyFleetAndFetch(ctx context.Context, name string) error {
	applied, err := d.admin.ApplyFleet(ctx, name, api.ApplyFleetRequest{
		Config:       []byte(sampleConfig),
		FleetOptions: api.FleetOptions{Options: api.Options{Window: throwawayLifetime}},
	})
	if err != nil {
		return err
	}
	m, err := d.newBootClient([]byte(applied.Pointer), adminRetryFor)
	if err != nil {
		return err
	}
	return m.Fetch(ctx)
}

// deleteMachinesOfFleet deletes all that it can, even from a listing that failed halfway.
func (d *doctor) deleteMachinesOfFleet(ctx context.Context, fleetName string) error {
	machines, listErr := collectMachines(ctx, d.admin, api.MachineFilter{Fleet: fleetName})
	var firstDeleteErr error
	for _, m := range machines {
		_, err := d.admin.DeleteMachine(ctx, m.Name, api.DeleteMachineRequest{})
		firstDeleteErr = cmp.Or(firstDeleteErr, err)
	}
	return cmp.Or(firstDeleteErr, listErr)
}
