package server

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"time"

	"kindling/api"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/service"
	"kindling/internal/store"
)

// RegisterRoutes are the routes that machines call.
func RegisterRoutes() []Route {
	return []Route{
		{Pattern: "GET " + provisioner.BootPath, handle: boot},
		{Pattern: "POST /v1/checkin", handle: withBody(maxBody, checkIn)},
		{Pattern: "POST /v1/checkin/aws", Signed: true, handle: withBody(maxBody, checkIn)},
		{Pattern: "PUT /v1/attestation-key", handle: withBody(maxBody, bindKey)},
		{Pattern: "PUT /v1/status", handle: withBody(maxBody, report)},
		{Pattern: "GET /v1/directory", handle: paged(ownDirectory)},
	}
}

func boot(r *request) error {
	req := service.BootRequest{Caller: r.caller, Token: Bearer(r.Request), ClientSpec: clientSpec(r.Header)}
	if r.URL.RawQuery != "" {
		query := r.URL.Query()
		req.Token, req.HWID = cmp.Or(req.Token, query.Get("token")), query.Get("hwid")
	}
	answer, err := r.service.Boot(r.Context(), req)
	if err != nil {
		return err
	}
	if answer.Pointer != "" {
		r.send(http.StatusOK, "text/plain; charset=utf-8", []byte(answer.Pointer))
		return nil
	}
	// Not http.Redirect, which would repeat the signed URL in the body.
	r.w.Header().Set("Location", answer.Location)
	r.w.WriteHeader(http.StatusFound)
	return nil
}

// clientSpec reads the newest spec that Ignition accepts. The Lambda adapter splits the header
// at its comma, and net/http does not.
func clientSpec(h http.Header) string {
	for _, accept := range h.Values("Accept") {
		_, params, _ := strings.Cut(accept, "application/vnd.coreos.ignition+json")
		if _, version, ok := strings.Cut(params, "version="); ok {
			end := len(version) - len(strings.TrimLeft(version, "0123456789."))
			return version[:min(end, 11)]
		}
	}
	return ""
}

func checkIn(r *request, req api.Checkin) error {
	answer, err := r.service.CheckIn(r.Context(), r.caller, req)
	if err != nil {
		return err
	}
	return r.reply(answer, func(text *bytes.Buffer) {
		fmt.Fprintf(text, "state %s\nfingerprint %s\nfiles %s\nreason %s\n", answer.State, answer.KeyFingerprint, answer.FileState, answer.FileReason)
		for _, f := range answer.Files {
			fmt.Fprintf(text, "file base64:%s %s\n", base64.StdEncoding.EncodeToString(f.Contents), f.Path)
		}
	})
}

func bindKey(r *request, req api.BindKey) error {
	key, err := r.service.BindAttestationKey(r.Context(), r.caller, req)
	if err != nil {
		return err
	}
	return r.reply(key, func(text *bytes.Buffer) { fmt.Fprintf(text, "fingerprint %s\n", key.Fingerprint) })
}

func report(r *request, req machine.Report) error {
	reported, err := r.service.Report(r.Context(), r.caller, Bearer(r.Request), req)
	if err != nil {
		return err
	}
	return r.reply(reported, func(*bytes.Buffer) {})
}

func ownDirectory(r *request, q store.Query) error {
	page, err := r.service.OwnDirectory(r.Context(), Bearer(r.Request), q)
	if err != nil {
		return err
	}
	return r.reply(page, func(text *bytes.Buffer) {
		fmt.Fprintf(text, "ca %s\nnext %s\n", page.CAFingerprint, page.Next)
		for _, m := range page.Members {
			fmt.Fprintf(text, "member %s %s %s %s\n", m.Name, m.LastSeenAt.Format(time.RFC3339Nano), cmp.Or(strings.Join(m.Addresses, ","), "-"), m.PublicKey)
		}
		for _, m := range page.Members {
			for _, address := range m.Addresses {
				fmt.Fprintf(text, "hosts %s %s\n", address, m.Name)
			}
			if m.PublicKey != "" {
				fmt.Fprintf(text, "known_hosts %s %s\n", m.Name, m.PublicKey)
			}
		}
	})
}

// reply answers in JSON, or for the agent, which has no JSON parser, in lines of `name value`.
// The line `end` lets it tell a whole answer from a cut one or from a proxy's page. Agents that are
// already on machines read these lines, so their names and forms are as fixed as the JSON.
func (r *request) reply(value any, lines func(*bytes.Buffer)) error {
	if r.Header.Get("Accept") != "text/plain" {
		return r.sendJSON(http.StatusOK, value)
	}
	var text bytes.Buffer
	lines(&text)
	text.WriteString("end\n")
	r.send(http.StatusOK, "text/plain; charset=utf-8", text.Bytes())
	return nil
}
