package service

import (
	"cmp"
	"net/url"
	"reflect"
	"slices"
	"time"

	"kindling/api"
	"kindling/internal/agent"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/refusal"
	"kindling/internal/token"
)

// validate checks a config and its options, and returns both in their one spelling.
func (s *Service) validate(c Caller, data []byte, o api.Options, template bool) (config provisioner.Config, _ api.Options, err error) {
	if o, err = s.cleanOptions(c, o); err != nil {
		return config, o, err
	}
	if config, err = s.Check(data, o.Format, template); err != nil {
		return config, o, err
	}
	o.Format = config.Format
	switch proxy, _ := url.Parse(o.Proxy); {
	case config.Format == provisioner.Raw && !reflect.DeepEqual(o, api.Options{Format: o.Format, Window: o.Window}):
		err = refusal.New(refusal.InvalidRequest, "a raw config has no agent, so it takes no option but --ttl and --window: drop the others")
	case o.IsZero():
	case !config.CarriesNetwork():
		config.Warnings = append(config.Warnings, "only the agent gets the proxy and the CA: "+
			"a pointer can carry them from Ignition spec 3.1, so this machine's image must have them for the fetch")
	case proxy.User != nil:
		config.Warnings = append(config.Warnings, "the proxy's user and password stand in the pointer, readable in user data")
	}
	return config, o, err
}

func (s *Service) cleanOptions(c Caller, o api.Options) (_ api.Options, err error) {
	o.Window = cmp.Or(o.Window, api.Duration(machine.DefaultWindow))
	o.Scrub = slices.Compact(slices.Sorted(slices.Values(o.Scrub)))
	switch window := time.Duration(o.Window); {
	case window < time.Second || window > machine.MaxWindow:
		err = refusal.New(refusal.InvalidRequest, "--window must be from 1s to %s", api.Duration(machine.MaxWindow))
	case slices.ContainsFunc(o.Scrub, func(target string) bool { return !slices.Contains(machine.ScrubTargets, target) }):
		err = refusal.New(refusal.InvalidRequest, "--scrub takes filesystem, guestinfo, or both")
	case o.Cluster != "" && machine.CheckName(o.Cluster) != nil:
		err = refusal.New(refusal.InvalidRequest, "--cluster: %v", machine.CheckName(o.Cluster))
	case o.RequireRole != "" && s.Region == "":
		err = refusal.New(refusal.InvalidRequest, "--require-role needs the stack, because only API Gateway can verify an instance's AWS signature: "+
			"with `kindling serve`, use --approve")
	case o.RequireRole != "":
		err = machine.CheckRole(o.RequireRole, c.Identity)
	}
	if err == nil {
		o.Network, err = o.Clean()
	}
	if err == nil {
		o.SecretFiles, err = machine.CleanSecretFiles(o.SecretFiles)
	}
	for _, f := range o.SecretFiles {
		err = cmp.Or(err, s.Secrets.CheckName(f.Secret))
	}
	return o, err
}

// newMachine fills in what a record keeps of its options.
func newMachine(name, id string, kind provisioner.Kind, o api.Options) *machine.Machine {
	m := &machine.Machine{
		Name: name, ID: id, Format: kind.Format, Spec: kind.Spec, Window: time.Duration(o.Window),
		NeedsApproval: o.Approve, Cluster: o.Cluster, Role: o.RequireRole, Files: machine.Owe(o.SecretFiles), Scrub: map[string]string{},
	}
	for _, target := range o.Scrub {
		m.Scrub[target] = machine.ScrubPending
	}
	return m
}

// render makes a record's bundle.
func (s *Service) render(m *machine.Machine, key token.Key, config provisioner.Config, o api.FleetOptions) []byte {
	settings := agent.Settings{
		Name: m.Name, ID: m.ID, Endpoint: m.Endpoint, Proxy: o.Proxy, NoProxy: o.NoProxy, CA: o.CA,
		Cluster: o.Cluster, AwaitsFiles: len(o.SecretFiles) > 0, TPM: o.TPM, Scrub: o.Scrub,
		Secret: key.Sign(token.Claims{Kind: token.Checkin, Machine: m.Name, ID: m.ID, Role: machine.RoleKey(m.Role)}),
	}
	if m.Role != "" {
		settings.SigningRegion = s.Region
	}
	if o.Template {
		config.Data = settings.Fill(config.Data)
	}
	return provisioner.Render(config.Kind, config.Data, settings)
}
