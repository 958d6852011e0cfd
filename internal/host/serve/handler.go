package serve

import (
	"crypto/subtle"
	"io/fs"
	"net/http"
	"slices"

	"kindling/internal/doctor"
	"kindling/internal/server"
	"kindling/internal/service"
	"kindling/internal/store/bolt"
)

// adminIdentity is the name under which the holder of the admin token is logged and recorded.
const adminIdentity = "admin-token"

// NewHandler serves every route of a service that was made from the config, and the folder's downloads.
func NewHandler(folder *bolt.Folder, endpoint string, svc *service.Service, c service.Config) http.Handler {
	identify := func(r *http.Request) server.RequestInfo {
		info := server.RequestInfo{Endpoint: endpoint}
		if subtle.ConstantTimeCompare([]byte(server.Bearer(r)), []byte(folder.AdminToken)) == 1 {
			info.Identity = adminIdentity
		}
		return info
	}
	download := server.DownloadRoute(bolt.DownloadPath+"{key...}", func(r *http.Request) (fs.File, error) {
		return folder.Objects.OpenSigned(r.PathValue("key"), r.URL.Query())
	})
	routes := slices.Concat(
		server.MachineRoutes(svc),
		server.AdminRoutes(svc, doctor.New(svc, c, doctor.Host{})),
		[]server.Route{download},
	)
	return server.New(server.Config{Routes: routes, Identify: identify, Log: c.Log, Metrics: c.Metrics})
}
