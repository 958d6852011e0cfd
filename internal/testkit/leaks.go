package testkit

import (
	"bytes"
	"encoding/base64"
	"os"
	"path/filepath"

	"kindling/internal/service"
	"kindling/internal/token"
)

// Marker stands for the secret in a config. A test fails if it reaches the output or the database.
const Marker = "MARKER-hunter2-c0ffee"

// Ignition is an Ignition config that holds the marker.
const Ignition = `{"ignition":{"version":"3.3.0"},` +
	`"storage":{"files":[{"path":"/etc/secret","contents":{"source":"data:,` + Marker + `"}}]}}`

// CloudInit is a cloud-init config that holds the marker.
const CloudInit = "#cloud-config\nwrite_files:\n- path: /etc/secret\n  content: " + Marker + "\n"

// Write collects the service's output.
func (w *World) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.output.Write(p)
}

// Output returns all logs, metrics and problem documents so far.
func (w *World) Output() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.output.String()
}

// Secret adds text to what must not be in the output or the database when the test ends.
func (w *World) Secret(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.secrets = append(w.secrets, text)
}

func (w *World) checkLeaks() {
	secrets := append([]string{Marker, token.Prefix, "signature=", w.Folder.AdminToken}, w.secrets...)
	secrets = append(secrets, service.NamedTokenPrefix)
	// Base64 encodes three bytes at a time, so the marker has three encodings, by where in a config it starts.
	for offset := range 3 {
		secrets = append(secrets, base64.StdEncoding.EncodeToString([]byte(Marker[offset:offset+15])))
	}
	places := map[string][]byte{
		"a log, metric or error": []byte(w.Output()),
		"the database":           Must(os.ReadFile(filepath.Join(w.Dir, "kindling.db")))(w.T),
		"the journal":            Must(os.ReadFile(filepath.Join(w.Dir, "kindling.journal")))(w.T),
		"the audit trail":        Must(os.ReadFile(filepath.Join(w.Dir, "audit.db")))(w.T),
	}
	for place, data := range places {
		for _, secret := range secrets {
			if bytes.Contains(data, []byte(secret)) {
				w.T.Errorf("%s holds %q", place, secret)
			}
		}
	}
}
