package validate

import (
	"io"
	"regexp"
	"strings"
)

// tabMark replaces every tab before parsing. PyYAML allows a tab only in quotes, blocks and comments,
// while Go's parser takes most other tabs as spaces. In those other places the mark causes a syntax
// error or becomes part of an unquoted value, where it is found. Unicode assigns no character to it.
const tabMark = "\ufdd0"

const tabAdvice = "cloud-init allows a tab only inside quotes, a | block or a comment: use spaces"

var syntaxDifferences = strings.NewReplacer(
	`\\`, `\\`, // An escaped backslash stays, so that its second half does not begin another escape.
	`\/`, `\x2f`, // Only PyYAML knows this escape.
	`\'`, `\q'`, // Only Go knows this escape, so it becomes one that neither knows.
	"\\\t", `\t`, // An escaped tab is valid in both, and must not become an escaped tabMark.
	"\t", tabMark,
	"\n%YAML 1.2", "\n%YAML 1.1", // Only PyYAML accepts this version.
)

// commentTouchingBlockHeader matches a comment such as the one in "key: |# note", which only Go allows.
var commentTouchingBlockHeader = regexp.MustCompile(`([|>][-+1-9]{0,2})#`)

// rewriteForGoParser returns a copy of the text on which Go's parser gives the verdict that PyYAML
// gives on the original. Every line keeps its number. The copy is only checked, and never stored.
func rewriteForGoParser(text []byte) io.Reader {
	rewritten := syntaxDifferences.Replace(string(text))
	rewritten = commentTouchingBlockHeader.ReplaceAllString(rewritten, "${1}x")
	return strings.NewReader(rewritten)
}
