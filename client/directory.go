package client

import (
	"context"
	"net/url"

	"kindling/api"
	"kindling/internal/machine"
)

// SetCluster sets a cluster's CA fingerprint.
func (a *Admin) SetCluster(ctx context.Context, name string, req api.SetCluster) (api.Cluster, error) {
	return named[api.Cluster](ctx, a, "PUT", "clusters", name, "", nil, req)
}

// Directory returns a cluster's whole directory.
func (a *Admin) Directory(ctx context.Context, cluster string) (api.Directory, error) {
	all := api.Directory{Cluster: cluster, Members: []api.Member{}}
	if err := machine.CheckName(cluster); err != nil {
		return all, err
	}
	err := gather(ctx, a, "clusters/"+cluster+"/directory", url.Values{}, func(page api.Directory) string {
		all.CAFingerprint, all.Members = page.CAFingerprint, append(all.Members, page.Members...)
		return page.Next
	})
	return all, err
}

// ReleaseInstances opens the latches of deleted machines that had the name.
func (a *Admin) ReleaseInstances(ctx context.Context, name string) (api.Released, error) {
	return named[api.Released](ctx, a, "DELETE", "machines", name, "/instances", nil, nil)
}
