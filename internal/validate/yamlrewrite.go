package validate

import (
	"regexp"
	"strings"
)

// tabMark replaces every tab before parsing. PyYAML allows a tab only in quotes, blocks and comments,
// while Go's parser takes most other tabs as spaces. In those other places the mark causes a syntax
// error or becomes part of an unquoted value, where it is found. Unicode assigns no character to it.
const tabMark = "\ufdd0"

const tabAdvice = "cloud-init allows a tab only inside quotes, a | block or a comment: use spaces"

// lineEnds turns all that both parsers take for a line end into one kind, so that the patterns below stay simple.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u0085", "\n", "\u2028", "\n", "\u2029", "\n")

var syntaxDifferences = strings.NewReplacer(
	`\\`, `\\`, // An escaped backslash stays, so that its second half does not begin another escape.
	`\/`, `\x2f`, // Only PyYAML knows this escape.
	`\'`, `\q'`, // Only Go knows this escape, so it becomes one that neither knows.
	"\\\t", `\t`+tabMark, // In quotes, an escaped tab is valid in both, and must not become an escaped tabMark.
	"\n---\t", "\n--- "+tabMark, // A tab ends a document's marker, and tabMark alone would not.
	"\n...\t", "\n... "+tabMark,
	"\t", tabMark,
)

// commentTouchingBlockHeader matches a comment such as the one in "key: |# note", which only Go allows.
var commentTouchingBlockHeader = regexp.MustCompile(`([|>][-+1-9]{0,2})#`)

// emptyKeys matches a ? that stands alone in a list, as in [ls, ?]. PyYAML takes it for an empty key, while
// Go's parser loses the comma or bracket after it.
var emptyKeys = regexp.MustCompile(`([\[,]\s*\?(\s| #.*\n)*)+[\],:]`)

// fillEmptyKeys adds a pair of single quotes, which does no harm if the match is inside some other value.
func fillEmptyKeys(keys string) string { return strings.ReplaceAll(keys, "?", "?''") }

// surrogateMark replaces an escape for half of a UTF-16 pair, such as \ud83d, which JSON encoders write
// and only PyYAML loads. Unicode assigns no character to it.
const surrogateMark = "\ufdd2"

// surrogateEscape matches such an escape, or an escaped backslash, which begins none.
var surrogateEscape = regexp.MustCompile(`\\\\|\\(u|U0000)[dD][89a-fA-F][[:xdigit:]]{2}`)

func markSurrogate(escape string) string {
	if escape == `\\` {
		return escape
	}
	return `\ufdd2`
}

var (
	// prologue matches the directives and comments up to the --- that begins a document.
	prologue = regexp.MustCompile(`\A\x{feff}?((%.*| *(#.*)?)\n)*---`)
	// directive matches a line such as "%YAML 1.2". The group is its name.
	directive = regexp.MustCompile(`(?m)^%([\w-]+)( .*)?$`)
	version1  = regexp.MustCompile(`^%YAML +0*1\.\d+`)
)

// rewriteDirective covers that PyYAML takes any version 1.x, and skips a directive that it does not know.
func rewriteDirective(line string) string {
	switch directive.FindStringSubmatch(line)[1] {
	case "YAML":
		return version1.ReplaceAllString(line, "%YAML 1.1")
	case "TAG":
		return line
	default:
		return "#" + line
	}
}

// rewriteForGoParser returns a copy of the text on which Go's parser gives the verdict that PyYAML
// gives on the original. Every line keeps its number. The copy is only checked, and never stored.
func rewriteForGoParser(text []byte) string {
	rewritten := lineEnds.Replace(string(text))
	rewritten = syntaxDifferences.Replace(rewritten)
	rewritten = commentTouchingBlockHeader.ReplaceAllString(rewritten, "${1}x")
	rewritten = emptyKeys.ReplaceAllStringFunc(rewritten, fillEmptyKeys)
	rewritten = surrogateEscape.ReplaceAllStringFunc(rewritten, markSurrogate)
	rewritten = prologue.ReplaceAllStringFunc(rewritten, func(lines string) string {
		return directive.ReplaceAllStringFunc(lines, rewriteDirective)
	})
	return spaceColonsInBrackets(rewritten)
}
