package engine

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"
	"testing"
)

// A type or a contract that outgrows these has taken on a second role.
const maxMethods, maxContractMethods = 30, 10

var core = strings.Fields("admin backfill cascade catalog change checkpoint engine pipeline preflight sched status supervisor")

func TestTheCoreKeepsItsShape(t *testing.T) {
	for _, pkg := range core {
		paths, err := filepath.Glob("../" + pkg + "/*.go")
		if err != nil || len(paths) == 0 {
			t.Fatalf("package %s has no files: %v", pkg, err)
		}
		methods := map[string]int{}
		for _, path := range paths {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
			if err != nil {
				t.Fatal(err)
			} else if strings.HasSuffix(path, "_test.go") {
				continue
			}
			for node := range ast.Preorder(file) {
				switch n := node.(type) {
				case *ast.FuncDecl:
					if n.Recv != nil {
						methods[strings.TrimPrefix(types.ExprString(n.Recv.List[0].Type), "*")]++
					}
				case *ast.InterfaceType:
					if len(n.Methods.List) > maxContractMethods {
						t.Errorf("%s has an interface of %d methods", path, len(n.Methods.List))
					}
				case *ast.TypeAssertExpr:
					if n.Type != nil && strings.HasPrefix(types.ExprString(n.Type), "change.") {
						t.Errorf("%s finds %s by type assertion, which a wrapper would defeat; declare it in Capabilities", path, types.ExprString(n.Type))
					}
				}
			}
		}
		for name, count := range methods {
			if count > maxMethods {
				t.Errorf("%s.%s has %d methods", pkg, name, count)
			}
		}
	}
}
