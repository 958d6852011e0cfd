package cli

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"kindling/api"
	"kindling/internal/bootclient"
)

// trialTime ends a trial's machine if the doctor is killed.
const trialTime = api.Duration(10 * time.Minute)

func trialName() string { return "kindling-doctor-" + strings.ToLower(rand.Text()[:10]) }

// trial does what an operator and a machine do. The replay comes after the delete, where it
// raises no alarm.
func (d *doctor) trial(ctx context.Context) (passed bool) {
	name := trialName()
	created, err := d.admin.CreateMachine(ctx, name, api.CreateMachineRequest{Config: []byte(demoConfig), TTL: trialTime, Options: api.Options{Window: trialTime}})
	var m *bootclient.Machine
	if err == nil {
		m, err = d.newMachine([]byte(created.Pointer), adminPatience)
	}
	passed = d.note("trial: create", err, name, "let the admin function's role write to the table and the bucket, and use their KMS key") && d.trialBoot(ctx, name, m)

	_, err = d.admin.DeleteMachine(context.WithoutCancel(ctx), name, api.DeleteMachineRequest{})
	if !passed && api.ReasonOf(err) == api.ReasonNotFound {
		return false
	}
	if d.note("trial: delete", err, "the record is gone", "mend the cause, then run `kindling machine delete "+name+"`") && passed {
		if err = m.Fetch(ctx); api.ReasonOf(err) == api.ReasonDeleted {
			err = nil
		} else if err == nil {
			err = errors.New("the spent pointer still works")
		}
		d.note("trial: replay", err, "the spent pointer is refused", "turn off any cache in front of the API")
	}
	return passed
}

func (d *doctor) trialBoot(ctx context.Context, name string, m *bootclient.Machine) bool {
	err := m.Fetch(ctx)
	if err == nil && !bytes.Equal(m.Contents.Config, []byte(demoConfig)) {
		err = errors.New("the config came back changed")
	}
	if !d.note("trial: fetch", err, "the config came back byte for byte, through "+m.Pointer.Endpoint,
		"check that this address resolves and is open to machines; a 403 from the bucket is its policy, or its KMS key's, refusing the register function's role") {
		return false
	}
	_, err = m.CheckIn(ctx)
	if !d.note("trial: check-in", err, "registered", "read the register function's log under the request's ID") {
		return false
	}
	receipt, err := d.admin.Receipt(ctx, name)
	if err == nil && (receipt.Machine.PurgedAt == nil || !receipt.ObjectAbsent) {
		err = errors.New("the bundle is still stored after the check-in")
	}
	return d.note("trial: purge", err, "the object is absent, in every version",
		"let the register function's role use s3:DeleteObject and s3:DeleteObjectVersion; Object Lock and MFA delete prevent them too")
}

// trialFleet boots one machine of a fleet, for which the register function needs rights that one
// machine does not use.
func (d *doctor) trialFleet(ctx context.Context) {
	name := trialName()
	applied, err := d.admin.ApplyFleet(ctx, name, api.ApplyFleetRequest{Config: []byte(demoConfig), FleetOptions: api.FleetOptions{Options: api.Options{Window: trialTime}}})
	var m *bootclient.Machine
	if err == nil {
		m, err = d.newMachine([]byte(applied.Pointer), adminPatience)
	}
	if err == nil {
		err = m.Fetch(ctx)
	}
	d.note("trial: fleet", err, "a machine of a new fleet got its config",
		"let the admin function's role write under fleets/, and the register function's read there, write under machines/ and use dynamodb:UpdateItem")

	ctx = context.WithoutCancel(ctx)
	if _, err = d.admin.DeleteFleet(ctx, name); api.ReasonOf(err) == api.ReasonNotFound {
		return
	}
	members, errList := listMachines(ctx, d.admin, api.MachineFilter{Fleet: name})
	for _, member := range members {
		_, errDelete := d.admin.DeleteMachine(ctx, member.Name, api.DeleteMachineRequest{})
		err = cmp.Or(err, errDelete)
	}
	d.note("trial: fleet delete", cmp.Or(err, errList), "the fleet and its machine are gone",
		"mend the cause, then run `kindling fleet delete "+name+"` and `kindling machine prune --fleet "+name+"`")
}
