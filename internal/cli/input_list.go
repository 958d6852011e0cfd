package cli

import "strings"

// readList reads a file of words, which white space separates. A word that begins with # begins a comment,
// to the end of its line. Every other word must pass the check, so that a file in another form is never
// taken for a shorter list. An empty list is refused too, since it is what a failed command leaves.
func (a *app) readList(path string, limit int, check func(word string) error) ([]string, error) {
	text, err := a.readText(path, limit)
	if err != nil {
		return nil, err
	}
	var words []string
	for i, line := range strings.Split(lineEnds.Replace(string(text)), "\n") {
		for word := range strings.FieldsSeq(line) {
			if strings.HasPrefix(word, "#") {
				break
			}
			if err := check(word); err != nil {
				return nil, usageErrorf("%s, line %d: %w; the file takes one a line, and comments after #",
					path, i+1, err)
			}
			words = append(words, word)
		}
	}
	if len(words) == 0 {
		return nil, errEmptyFile(path)
	}
	return words, nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
