package simulation

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	. "kindling/internal/testkit"
)

// An anchor is a comment of the form //mutant:NAME in the product's code. It marks the statement that
// follows it. A mutant names the anchor and not the code, so the statement can be moved, rewrapped or
// reworded, and its variables renamed, with no change to the mutant.
//
// An edit replaces the statement, or only the condition if the statement is an if. Its code can hold:
//
//	$statement  the statement as it stands
//	$condition  the condition of an if
//	$target     what an assignment assigns to first
//	$value      what an assignment assigns, or what a return returns
//	$receiver   the receiver of the method that the statement is in
//	$1, $2...   the statement's variables, in the order in which they first appear
//
// To take one of these from another anchor, put that anchor's name after it: $value(NAME).

const anchorPrefix = "//mutant:"

// anchor is a marked statement, or a marked constant.
type anchor struct {
	path     string
	source   []byte
	file     *ast.File
	node     ast.Node
	receiver string
}

// findAnchors reads every anchor below internal/, by name.
func findAnchors(t *testing.T) map[string]anchor {
	anchors := map[string]anchor{}
	Check(t, filepath.WalkDir(Path("internal"), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		found, err := parseAnchors(path, Must(os.ReadFile(path))(t))
		for name, a := range found {
			if other, taken := anchors[name]; taken {
				t.Errorf("the anchor %s is in both %s and %s", name, other.path, path)
			}
			anchors[name] = a
		}
		return err
	}))
	return anchors
}

func parseAnchors(path string, source []byte) (map[string]anchor, error) {
	file, err := parser.ParseFile(token.NewFileSet(), path, source, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	anchors := map[string]anchor{}
	for _, group := range file.Comments {
		for _, comment := range group.List {
			name, isAnchor := strings.CutPrefix(comment.Text, anchorPrefix)
			if !isAnchor {
				continue
			}
			if _, taken := anchors[name]; taken {
				return nil, fmt.Errorf("%s has the anchor %s twice", path, name)
			}
			a := anchor{path: path, source: source, file: file}
			a.node, a.receiver = statementAfter(file, comment.End())
			if a.node == nil {
				return nil, fmt.Errorf("%s: no statement follows the anchor %s", path, name)
			}
			anchors[name] = a
		}
	}
	return anchors, nil
}

// statementAfter returns the first statement after the position, if that is within the same declaration.
func statementAfter(file *ast.File, position token.Pos) (statement ast.Node, receiver string) {
	i := slices.IndexFunc(file.Decls, func(d ast.Decl) bool { return d.Pos() < position && position < d.End() })
	if i < 0 {
		return nil, ""
	}
	if method, ok := file.Decls[i].(*ast.FuncDecl); ok && method.Recv != nil && len(method.Recv.List[0].Names) > 0 {
		receiver = method.Recv.List[0].Names[0].Name
	}
	for node := range ast.Preorder(file.Decls[i]) {
		switch node.(type) {
		case ast.Stmt, *ast.ValueSpec:
			if node.Pos() > position {
				return node, receiver
			}
		}
	}
	return nil, ""
}

func (a anchor) offset(position token.Pos) int { return int(position - a.file.FileStart) }

func (a anchor) text(node ast.Node) string {
	return string(a.source[a.offset(node.Pos()):a.offset(node.End())])
}

// parts returns the text for each placeholder that the statement has, by its name without the $.
func (a anchor) parts() map[string]string {
	parts := map[string]string{"statement": a.text(a.node)}
	switch node := a.node.(type) {
	case *ast.IfStmt:
		parts["condition"] = "(" + a.text(node.Cond) + ")"
	case *ast.AssignStmt:
		parts["target"] = a.text(node.Lhs[0])
		parts["value"] = a.text(node.Rhs[0])
	case *ast.ValueSpec:
		parts["target"] = node.Names[0].Name
	case *ast.ReturnStmt:
		if len(node.Results) == 1 {
			parts["value"] = a.text(node.Results[0])
		}
	}
	if a.receiver != "" {
		parts["receiver"] = a.receiver
	}
	for i, name := range a.variables() {
		parts[strconv.Itoa(i+1)] = name
	}
	return parts
}

// variables returns the names in the statement that are not fields, functions, packages or built in.
func (a anchor) variables() []string {
	isOther := map[*ast.Ident]bool{}
	var names []string
	for node := range ast.Preorder(a.node) {
		switch node := node.(type) {
		case *ast.SelectorExpr:
			isOther[node.Sel] = true
		case *ast.CallExpr:
			if function, ok := node.Fun.(*ast.Ident); ok {
				isOther[function] = true
			}
		case *ast.Ident:
			isBuiltIn := types.Universe.Lookup(node.Name) != nil
			if !isOther[node] && !isBuiltIn && !a.imports(node.Name) && !slices.Contains(names, node.Name) {
				names = append(names, node.Name)
			}
		}
	}
	return names
}

func (a anchor) imports(name string) bool {
	return slices.ContainsFunc(a.file.Imports, func(spec *ast.ImportSpec) bool {
		return path.Base(strings.Trim(spec.Path.Value, `"`)) == name
	})
}
