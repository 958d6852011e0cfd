package agent

import (
	"slices"
	"strings"
)

// This file drops from the agent's script the definitions that nothing in it uses.

// statement is a function, or a command outside any function.
type statement struct {
	defines []string // the function, or the variables; empty for any other command
	lines   []string
}

// dropUnused keeps every command that defines nothing, and each definition whose name stands in something that
// is kept. It does not parse sh, so a name in a message counts too.
func dropUnused(lines []string) (kept []string) {
	statements := splitStatements(lines)
	byName := map[string]*statement{}
	var queue []*statement
	for _, s := range statements {
		for _, name := range s.defines {
			byName[name] = s
		}
		if len(s.defines) == 0 {
			queue = append(queue, s)
		}
	}
	isUsed := map[*statement]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		s := queue[0]
		if s == nil || isUsed[s] {
			continue
		}
		isUsed[s] = true
		for _, word := range s.words() {
			queue = append(queue, named(word, byName)...)
		}
	}
	for _, s := range statements {
		if isUsed[s] {
			kept = append(kept, s.lines...)
		}
	}
	return kept
}

// named returns the definitions that a word may stand for. One that ends in an underscore is the start of a name
// that the agent puts together as it runs, like answer_KIND_challenge.
func named(word string, byName map[string]*statement) (found []*statement) {
	if len(word) < 2 || !strings.HasSuffix(word, "_") {
		return []*statement{byName[word]}
	}
	for name, s := range byName {
		if strings.HasPrefix(name, word) {
			found = append(found, s)
		}
	}
	return found
}

func splitStatements(lines []string) (statements []*statement) {
	for len(lines) > 0 {
		s := &statement{lines: lines[:1]}
		if name, isFunction := strings.CutSuffix(lines[0], "() {\n"); isFunction {
			s.defines = []string{name}
			s.lines = lines[:slices.Index(lines, "}\n")+1]
		} else {
			s.defines = assignedNames(lines[0])
		}
		statements = append(statements, s)
		lines = lines[len(s.lines):]
	}
	return statements
}

// assignedNames returns the variables that a line sets, if it does nothing else.
func assignedNames(line string) (names []string) {
	for word := range strings.FieldsSeq(strings.TrimPrefix(line, "readonly ")) {
		name, _, isAssignment := strings.Cut(word, "=")
		if !isAssignment {
			return nil
		}
		names = append(names, name)
	}
	return names
}

func (s *statement) words() []string {
	return strings.FieldsFunc(strings.Join(s.lines, ""), func(c rune) bool {
		return c != '_' && (c < '0' || c > '9') && (c < 'A' || c > 'Z') && (c < 'a' || c > 'z')
	})
}
