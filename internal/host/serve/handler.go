package serve

import (
	"crypto/subtle"
	"net/http"
	"net/netip"
	"slices"

	"kindling/internal/doctor"
	"kindling/internal/server"
	"kindling/internal/service"
	"kindling/internal/store/bolt"
)

// adminIdentity is the name under which the holder of the admin token is logged and recorded.
const adminIdentity = "admin-token"

// NewHandler serves every route of a service that was made from the config, and the folder's downloads. It believes
// what the proxies say of a caller's address.
func NewHandler(
	folder *bolt.Folder, endpoint string, svc *service.Service, c service.Config, proxies ...netip.Prefix,
) http.Handler {
	identify := func(r *http.Request) server.RequestInfo {
		info := identifyBearer(r, folder.AdminToken, svc.NamedTokens)
		info.Endpoint = endpoint
		info.Address = forwardedAddress(r, proxies)
		return info
	}
	downloads := downloads{objects: folder.Objects, boots: svc.Boots}
	routes := slices.Concat(
		server.MachineRoutes(svc),
		server.AdminRoutes(svc, doctor.New(svc, c, doctor.Host{CheckRingIsWritable: folder.CheckRingIsWritable})),
		server.TokenRoutes(svc),
		[]server.Route{server.DownloadRoute(bolt.DownloadPath+"{key...}", downloads.open)},
	)
	return server.New(server.Config{Routes: routes, Identify: identify, Log: c.Log, Metrics: c.Metrics})
}

// identifyBearer finds out whose token a request has, if it has the admin token or a named one.
func identifyBearer(r *http.Request, adminToken string, tokens *service.NamedTokens) server.RequestInfo {
	bearer := server.Bearer(r)
	if subtle.ConstantTimeCompare([]byte(bearer), []byte(adminToken)) == 1 {
		return server.RequestInfo{Identity: adminIdentity}
	}
	named, err := tokens.Authenticate(r.Context(), bearer)
	if named == nil {
		return server.RequestInfo{Fault: err}
	}
	return server.RequestInfo{Identity: named.Identity(), Role: named.Role}
}
