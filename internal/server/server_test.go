package server_test

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"kindling/api"
	"kindling/internal/server"
	. "kindling/internal/testkit"
)

// sendAsAdmin makes one bare request with the admin token.
func sendAsAdmin(w *World, method, path, body string) Answer {
	w.T.Helper()
	return w.Send(method, path, body, "Authorization", "Bearer "+w.Folder.AdminToken)
}

func TestOpenAPIHasExactlyTheRoutes(t *testing.T) {
	var documented, served []string
	for path, item := range Must(OpenAPI())(t).Paths.Map() {
		for method, operation := range item.Operations() {
			var query []string
			for _, p := range operation.Parameters {
				if strings.HasPrefix(path, "/v1/admin/") && p.Value.In == "query" {
					query = append(query, p.Value.Name)
				}
			}
			documented = append(documented, fmt.Sprint(method+" "+path, query))
		}
	}
	for _, route := range slices.Concat(server.MachineRoutes(nil), adminRoutes()) {
		served = append(served, fmt.Sprint(route.Pattern, route.Query))
	}
	slices.Sort(documented)
	slices.Sort(served)
	if !slices.Equal(documented, served) {
		t.Errorf("documented %v\nserved %v", documented, served)
	}
}

func adminRoutes() []server.Route {
	return slices.Concat(server.AdminRoutes(nil, nil), server.TokenRoutes(nil))
}

func TestNoAdminRouteAnswersAStranger(t *testing.T) {
	w := New(t)
	for _, route := range adminRoutes() {
		method, path, _ := strings.Cut(strings.Replace(route.Pattern, "{name}", "a", 1), " ")
		for _, credential := range []string{"", "Bearer ", "Bearer wrong", "Basic " + w.Folder.AdminToken} {
			calls := w.Calls(func() {
				got := w.Send(method, path, "{}", "Authorization", credential)
				if got.Status != 401 {
					t.Errorf("%s with %q: %d", route.Pattern, credential, got.Status)
				}
			})
			if len(calls) > 0 {
				t.Errorf("%s called %v", route.Pattern, calls)
			}
		}
	}
}

func TestCreateAnswers201ThenTheSameWith200(t *testing.T) {
	w := New(t)
	body := `{"config":"` + base64.StdEncoding.EncodeToString([]byte(CloudInit)) + `","ttl":"7d"}`
	first := w.Send("PUT", "/v1/admin/machines/a", body, "Authorization", "bearer "+w.Folder.AdminToken)
	second := sendAsAdmin(w, "PUT", "/v1/admin/machines/a", body)
	mayBeCached := first.Header.Get("Cache-Control") != "no-store"
	if first.Status != 201 || second.Status != 200 || first.Body != second.Body || mayBeCached {
		t.Errorf("%+v\n%+v", first, second)
	}
}

func TestBadRequestsNameTheCause(t *testing.T) {
	w := New(t)
	w.Create("kept", api.CreateMachineRequest{})
	defer w.Expect("kept", api.StatePending, "created")
	for _, c := range []struct {
		method, path, body string
		status             int
		want               string
	}{
		{"PUT", "/v1/admin/machines/Web_1", "{}", 400, "lower-case"},
		{"PUT", "/v1/admin/machines/10.0.0.1", "{}", 400, "IP address"},
		{"PUT", "/v1/admin/machines/a%2F..%2Fb", "{}", 400, "lower-case"},
		{"PUT", "/v1/admin/machines/" + strings.Repeat("a", 64), "{}", 400, "63"},
		{"PUT", "/v1/admin/machines/a", Marker, 400, "one JSON object"},
		{"PUT", "/v1/admin/machines/a", "null", 400, "one JSON object"},
		{"POST", "/v1/admin/doctor", " null\n", 400, "one JSON object"},
		{"POST", "/v1/checkin", "null", 400, "one JSON object"},
		{"PUT", "/v1/admin/machines/a", "{} {}", 400, "more after"},
		{"PUT", "/v1/admin/machines/a", "{}", 400, "empty"},
		{"PUT", "/v1/admin/machines/a", `{"config":"` + Marker + `"}`, 400, "base64"},
		{"PUT", "/v1/admin/machines/a", `{"config":` + Ignition + `}`, 400, "field config"},
		{"PUT", "/v1/admin/machines/a", `{"` + Marker + `":1}`, 400, "does not know"},
		{"PUT", "/v1/admin/machines/a", `{"ttl":"` + Marker + `"}`, 400, "like 90s"},
		{"GET", "/v1/admin/machines?state=" + Marker, "", 400, "pending booting"},
		{"PUT", "/v1/admin/machines/a", `{"tll":"1h"}`, 400, "field `tll`"},
		{"PUT", "/v1/admin/machines/a", `{"ttl":"0s"}`, 400, "ttl is empty or zero"},
		{"PUT", "/v1/admin/machines/a", `{"window":"0d"}`, 400, "window is empty or zero"},
		{"PUT", "/v1/admin/machines/a", `{"requireRole":""}`, 400, "requireRole is empty"},
		{"PUT", "/v1/admin/machines/a", `{"requireRole":null}`, 400, "requireRole is empty"},
		{"PUT", "/v1/admin/fleets/a", `{"limit":0}`, 400, "limit is empty or zero"},
		{"PUT", "/v1/admin/fleets/a", `{"cluster":""}`, 400, "cluster is empty"},
		{"POST", "/v1/admin/doctor", `{"eventTimeout":"0"}`, 400, "eventTimeout is empty"},
		{"POST", "/v1/admin/machines/kept/approve", `{"keyFingerprint":""}`, 400, "keyFingerprint is empty"},
		{"PUT", "/v1/admin/clusters/a", `{}`, 400, "caFingerprint is missing"},
		{"DELETE", "/v1/admin/machines/kept?stat=expired", "", 400, "parameter `stat`"},
		{"DELETE", "/v1/admin/machines/kept?id=", "", 400, "id is empty"},
		{"DELETE", "/v1/admin/machines/kept?id=a&id=b", "", 400, "twice"},
		{"DELETE", "/v1/admin/machines/kept?id=a;state=expired", "", 400, "malformed"},
		{"DELETE", "/v1/admin/machines/kept?state=bogus", "", 400, "pending booting"},
		{"POST", "/v1/admin/machines/kept/revoke?" + Marker, "", 400, "does not know"},
		{"GET", "/v1/admin/machines?state=,", "", 400, "pending booting"},
		{"GET", "/v1/admin/machines?outcome=" + Marker, "", 400, "ok failed none"},
		{"GET", "/v1/admin/machines?outcome=", "", 400, "outcome is empty"},
		{"GET", "/v1/admin/machines?fleet=", "", 400, "fleet is empty"},
		{"GET", "/v1/admin/machines?since=yesterday", "", 400, "since is"},
		{"GET", "/v1/admin/machines?limit=201", "", 400, "1 to 200"},
		{"GET", "/v1/admin/machines?cursor=" + Marker, "", 400, "cursor"},
		{"POST", "/v1/checkin", `{"secret":"` + strings.Repeat("a", 40_000) + `"}`, 413, "32768"},
		{"POST", "/v1/checkin", `{"addedLater":1}`, 401, "token"},
		{"POST", "/v1/boot", "", 405, "GET"},
		{"GET", "/v1/" + Marker, "", 404, "no such route"},
	} {
		got := sendAsAdmin(w, c.method, c.path, c.body)
		isProblem := got.Header.Get("Content-Type") == api.ProblemContentType
		if got.Status != c.status || !isProblem || !strings.Contains(got.Body, c.want) {
			t.Errorf("%s %.60s %.40s: %d %s", c.method, c.path, c.body, got.Status, got.Body)
		}
	}
}

func TestAListingTakesAnEmptyCursorAndASignedQuery(t *testing.T) {
	w := New(t)
	got := sendAsAdmin(w, "GET", "/v1/admin/machines?cursor=&state=pending&state=booting&X-Amz-Date=1", "")
	if got.Status != 200 {
		t.Errorf("%+v", got)
	}
}

func TestHeadStartsNoWindow(t *testing.T) {
	w := New(t)
	m := w.Create("a", api.CreateMachineRequest{})
	got := w.Send("HEAD", "/v1/boot?token="+m.Pointer.Token, "")
	if got.Status != 405 {
		t.Errorf("got %d", got.Status)
	}
	w.Expect("a", api.StatePending, "created")
}

func TestOnlyOperatorsSeeTheCauseOfAFault(t *testing.T) {
	w := New(t)
	m := w.Create("a", api.CreateMachineRequest{})
	w.Fail("get", "")
	err := m.Fetch(t.Context())
	if err == nil || strings.Contains(err.Error(), ErrFault.Error()) {
		t.Errorf("the machine was told: %v", err)
	}
	Contains(t, Err(w.Admin.Machine(t.Context(), "a")).Error(), ErrFault.Error())
	Contains(t, w.Output(), `"level":"ERROR"`, `"requestId"`)
}
