package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "kindling/internal/testkit"
)

// These pages name files as they are below internal/, or from the root with a leading slash.
func TestTheFilesThatGuideAReaderExist(t *testing.T) {
	fileName := regexp.MustCompile("`([\\w./-]*/[\\w.-]+\\.(?:go|sh|yaml|yml))`")
	for _, page := range []string{"docs/design.md", "docs/contributing.md"} {
		mentions := fileName.FindAllStringSubmatch(string(Must(os.ReadFile(Path(page)))(t)), -1)
		if len(mentions) < 20 {
			t.Errorf("%s names only %d files", page, len(mentions))
		}
		for _, mention := range mentions {
			path := mention[1]
			if !strings.HasPrefix(path, "/") {
				path = filepath.Join("internal", path)
			}
			if _, err := os.Stat(Path(path)); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
