package structure

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"
)

// staticcheck reports the use of another package's deprecated name, but not that of a package's own.
func TestNoPackageUsesItsOwnDeprecatedNames(t *testing.T) {
	g := NewWithT(t)
	for _, dir := range goList(t, "-f", "{{.Dir}}", module+"...") {
		paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
		g.Expect(err).NotTo(HaveOccurred())
		deprecated, used := sets.New[string](), sets.New[string]()
		for _, path := range paths {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
			g.Expect(err).NotTo(HaveOccurred())
			if strings.HasPrefix(filepath.Base(path), "deprecated") {
				deprecated.Insert(deprecatedNames(file)...)
				continue
			}
			// These are the names that the file uses and does not declare.
			for _, name := range file.Unresolved { // It is exact enough, and needs no compiler.
				used.Insert(name.Name)
			}
		}
		g.Expect(sets.List(used.Intersection(deprecated))).To(BeEmpty(), "%s uses deprecated names", dir)
	}
}

// deprecatedNames returns the package-level names that a file declares as deprecated.
func deprecatedNames(file *ast.File) (names []string) {
	add := func(name *ast.Ident, comment string) {
		if strings.Contains(comment, "Deprecated: ") {
			names = append(names, name.Name)
		}
	}
	for _, declaration := range file.Decls {
		if function, ok := declaration.(*ast.FuncDecl); ok && function.Recv == nil {
			add(function.Name, function.Doc.Text())
		}
		group, ok := declaration.(*ast.GenDecl)
		if !ok {
			continue
		}
		for _, spec := range group.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				add(spec.Name, group.Doc.Text()+spec.Doc.Text())
			case *ast.ValueSpec:
				for _, name := range spec.Names {
					add(name, group.Doc.Text()+spec.Doc.Text())
				}
			}
		}
	}
	return names
}
