package serve

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"kindling/internal/server"
)

// forwardedAddress follows X-Forwarded-For backwards from the caller, to the first address that is not a trusted
// proxy's. Each proxy adds its caller at the end, and whatever is before that the caller may have made up. With no
// proxies it returns "".
func forwardedAddress(r *http.Request, proxies []netip.Prefix) string {
	if len(proxies) == 0 {
		return ""
	}
	caller, _ := server.ParseAddress(r.RemoteAddr)
	hops := strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")
	for _, hop := range slices.Backward(hops) {
		isTrusted := slices.ContainsFunc(proxies, func(p netip.Prefix) bool { return p.Contains(caller) })
		next, isValid := server.ParseAddress(strings.TrimSpace(hop))
		if !isTrusted || !isValid {
			break
		}
		caller = next
	}
	return caller.String()
}
