//go:build bench

package bench

import (
	"encoding/base64"
	"fmt"
	"strings"

	"kindling/internal/provisioner"
)

// typicalSize is the size of a config with a few certificates and units.
const typicalSize = 16 << 10

const ignitionFilesHead = `{"ignition":{"version":"3.3.0"},"storage":{"files":[`

// ignitionOfSize makes a config of exactly that size, nearly all of it one file.
func ignitionOfSize(size int) []byte {
	const (
		head = ignitionFilesHead + `{"path":"/etc/a","mode":384,"contents":{"source":"data:;base64,`
		tail = `"}}]}}`
	)
	contents := make([]byte, (size-len(head+tail))/4*3)
	text := head + base64.StdEncoding.EncodeToString(contents) + tail
	return []byte(text + strings.Repeat("\n", size-len(text)))
}

// cloudConfigOfSize makes a config of exactly that size, nearly all of it one file.
func cloudConfigOfSize(size int) []byte {
	const head = "#cloud-config\nwrite_files:\n- path: /etc/a\n  content: "
	return []byte(head + strings.Repeat("a", size-len(head)-1) + "\n")
}

func largestIgnitionOfSmallFiles() []byte {
	const file = `{"path":"/etc/example/file-%d","mode":420,` +
		`"contents":{"source":"data:,a%%20line%%20of%%20some%%20text"}},`
	return fillToLimit(ignitionFilesHead, file, `{"path":"/etc/last"}]}}`)
}

func largestCloudConfig() []byte {
	const file = "- path: /etc/example/file-%d\n" +
		"  content: a line of text that is just long enough for the limit on values\n"
	return fillToLimit("#cloud-config\nwrite_files:\n", file, "")
}

// fillToLimit repeats an entry, numbered, for as long as the config stays within the size limit.
func fillToLimit(head, entryFormat, tail string) []byte {
	const roomForNumber = 10
	config := []byte(head)
	for i := 0; len(config)+len(entryFormat)+len(tail)+roomForNumber < provisioner.MaxConfig; i++ {
		config = fmt.Appendf(config, entryFormat, i)
	}
	return append(config, tail...)
}
