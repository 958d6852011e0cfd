package cli

import (
	"bytes"
	"context"
	"errors"

	"kindling/api"
	"kindling/client"
	"kindling/internal/bootclient"
)

// This file has the second half of the demo: a sealed fleet, with a node and a pod on that node.

// sealedSampleConfig is the config of the demo's sealed fleet, and of the doctor's.
const sealedSampleConfig = `#cloud-config
runcmd:
  - kubeadm join 192.0.2.10:6443 --token abcdef.0123456789abcdef
`

const (
	demoFleetName = "workers"
	demoTrustName = "nodes"
	demoInstance  = "node-1"
)

// runSealedSteps returns the records of the node and of the pod.
func (d *demo) runSealedSteps(ctx context.Context, admin *client.Client) (sealedDemoResult, error) {
	pointer, credentials, err := d.applySealedFleet(ctx, admin)
	if err != nil {
		return sealedDemoResult{}, err
	}
	node, err := d.bootNode(ctx, admin, pointer, credentials)
	if err != nil {
		return sealedDemoResult{}, err
	}
	pod, err := d.refusePod(ctx, admin, pointer, credentials)
	return sealedDemoResult{Node: node, Pod: pod}, err
}

type sealedDemoResult struct {
	Node api.Machine `json:"node"`
	Pod  api.Machine `json:"pod"`
}

// applySealedFleet returns the fleet's pointer, and the credentials of an instance that its trust admits.
func (d *demo) applySealedFleet(ctx context.Context, admin *client.Client) ([]byte, bootclient.Prover, error) {
	issuer, err := newThrowawayIssuer(demoInstance)
	if err != nil {
		return nil, nil, err
	}
	set, err := admin.SetTrust(ctx, demoTrustName, issuer.trustRequest())
	if err != nil {
		return nil, nil, err
	}
	d.reportStep("trust", "The trust %s admits %s, by tokens that this demo signs in place of a cloud.",
		demoTrustName, demoInstance)

	applied, err := admin.ApplyFleet(ctx, demoFleetName, api.ApplyFleetRequest{
		Config:       []byte(sealedSampleConfig),
		FleetOptions: api.FleetOptions{Options: api.Options{Trust: demoTrustName}, Seal: []string{api.SealAll}},
	})
	if err != nil {
		return nil, nil, err
	}
	d.reportStep("seal", "The fleet %s seals a sample cloud-init config with a join token.", demoFleetName)
	return []byte(applied.Pointer), issuer.prover(set.Trust.UpdatedAt), nil
}

func (d *demo) bootNode(
	ctx context.Context, admin *client.Client, pointer []byte, credentials bootclient.Prover,
) (api.Machine, error) {
	node, err := bootclient.New(pointer, 0)
	if err != nil {
		return api.Machine{}, err
	}
	node.Prove = credentials
	if err := fetchSealedBundle(ctx, node); err != nil {
		return api.Machine{}, err
	}
	if err := readSealedAndConfirm(ctx, node); err != nil {
		return api.Machine{}, err
	}
	record, err := readRecordOf(ctx, admin, node)
	if err != nil {
		return api.Machine{}, err
	}
	d.reportStep("node", "The node proved that it is %s, and got the config, byte for byte.", record.InstanceID)
	return record, nil
}

func (d *demo) refusePod(
	ctx context.Context, admin *client.Client, pointer []byte, credentials bootclient.Prover,
) (api.Machine, error) {
	pod, err := bootclient.New(pointer, 0)
	if err != nil {
		return api.Machine{}, err
	}
	pod.Prove = credentials
	if err := fetchSealedBundle(ctx, pod); err != nil {
		return api.Machine{}, err
	}
	d.reportStep("pod", "A pod on the node read the same user data. Its bundle holds none of the config.")

	_, err = pod.ReadSealed(ctx)
	if api.ReasonOf(err) != api.ReasonConflict {
		return api.Machine{}, errors.Join(errors.New("the pod was not refused"), err)
	}
	d.reportStep("refuse", "With the node's credentials too, it gets 409 Conflict: that instance has checked in.")
	return readRecordOf(ctx, admin, pod)
}

func readRecordOf(ctx context.Context, admin *client.Client, m *bootclient.Machine) (api.Machine, error) {
	name, _ := m.Contents.Files.Machine()
	record, err := admin.Machine(ctx, name)
	return machineWithFlags(record), err
}

// fetchSealedBundle fetches as a machine of a fleet that is sealed whole, and fails if it gets any config.
func fetchSealedBundle(ctx context.Context, m *bootclient.Machine) error {
	if err := m.Fetch(ctx); err != nil {
		return err
	}
	if len(m.Contents.Config) > 0 || !m.Contents.Files.IsSealed() {
		return errors.New("the bundle is not sealed")
	}
	return nil
}

// readSealedAndConfirm fails unless the machine is released exactly sealedSampleConfig.
func readSealedAndConfirm(ctx context.Context, m *bootclient.Machine) error {
	config, err := m.ReadSealed(ctx)
	if err != nil {
		return err
	}
	if !bytes.Equal(config, []byte(sealedSampleConfig)) {
		return errors.New("the sealed config came back changed")
	}
	name, _ := m.Contents.Files.Machine()
	return m.ConfirmFiles(ctx, name)
}
