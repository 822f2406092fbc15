package manifest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func manifestOf(kind, name, rest string) string {
	return "apiVersion: externalip.dev/v1alpha1\nkind: " + kind + "\nmetadata:\n  name: " + name + "\n" + rest + "\n"
}

func namesOf(documents []Document) (names []string) {
	for _, document := range documents {
		names = append(names, document.GetName())
	}
	return names
}

func TestReadingText(t *testing.T) {
	a, b := manifestOf(KindIP, "a", ""), manifestOf(KindPool, "b", "")
	inJSON := `{"apiVersion": "externalip.dev/v1alpha1", "kind": "ExternalIP", "metadata": {"name": "a"}}`
	inGroup := func(apiVersion string) string { return strings.Replace(a, "externalip.dev/v1alpha1", apiVersion, 1) }
	for name, c := range map[string]struct{ text, read, skipped, err string }{
		"several documents": {text: a + "---\n" + b, read: "a b"},
		"empty documents":   {text: "---\n# a comment\n---\n" + a + "---\n---\n", read: "a"},
		"a byte order mark": {text: "\ufeff" + a, read: "a"},
		"CRLF":              {text: strings.ReplaceAll(a+"---\n"+b, "\n", "\r\n"), read: "a b"},
		"JSON":              {text: inJSON, read: "a"},
		"a List":            {text: `{"apiVersion": "v1", "kind": "List", "items": [` + inJSON + `]}`, read: "a"},
		"another kind": {
			text: "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n---\n" + a, read: "a", skipped: "s",
		},
		"another project's ExternalIP": {text: inGroup("kubestatic.quortex.io/v1alpha1"), skipped: "a"},

		"a kind in lower case":  {text: manifestOf("externalip", "a", ""), err: `exactly that case, not "externalip"`},
		"an unknown kind":       {text: manifestOf("Pool", "a", ""), err: `kind must be ExternalIP or ExternalIPPool`},
		"a group in mixed case": {text: inGroup("ExternalIP.dev/v1alpha1"), err: `not "ExternalIP.dev/v1alpha1"`},
		"a misspelled group":    {text: inGroup("externalip.io/v1alpha1"), err: "apiVersion must be externalip.dev/"},
		"another version":       {text: inGroup("externalip.dev/v1"), err: "apiVersion must be externalip.dev/"},
		"no group":              {text: inGroup("v1alpha1"), err: "apiVersion must be externalip.dev/"},
		"no apiVersion":         {text: "kind: ExternalIP\nmetadata: {name: a}", err: "apiVersion must be"},
		"no kind":               {text: "apiVersion: externalip.dev/v1alpha1", err: "'Kind' is missing"},
		"a label's type":        {text: a + "  labels: {a: true}", err: "metadata.labels of type string"},
		"no name":               {text: manifestOf(KindIP, "", ""), err: "metadata.name is missing"},
		"broken YAML":           {text: a + "---\nspec: [", err: "error parsing standard input"},
		"nothing":               {text: "\n", err: "there is no object in -f -"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			files, err := Read([]string{"-"}, false, strings.NewReader(c.text))
			if c.err != "" {
				g.Expect(err).To(MatchError(ContainSubstring(c.err)))
				return
			}
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(strings.Join(namesOf(files.Documents), " ")).To(Equal(c.read))
			g.Expect(strings.Join(namesOf(files.Skipped), " ")).To(Equal(c.skipped))
		})
	}
}

func TestReadingPaths(t *testing.T) {
	g := NewWithT(t)
	dir := t.TempDir()
	g.Expect(os.Mkdir(filepath.Join(dir, "inner"), 0o700)).To(Succeed())
	for path, name := range map[string]string{"a.yaml": "a", "b.yml": "b", "c.txt": "c", "inner/d.yaml": "d"} {
		g.Expect(os.WriteFile(filepath.Join(dir, path), []byte(manifestOf(KindIP, name, "")), 0o600)).To(Succeed())
	}
	read := func(recursive bool, paths ...string) ([]string, error) {
		files, err := Read(paths, recursive, nil)
		return namesOf(files.Documents), err
	}
	g.Expect(read(false, dir)).To(Equal([]string{"a", "b"}))
	g.Expect(read(true, dir)).To(Equal([]string{"a", "b", "d"}))
	g.Expect(read(false, filepath.Join(dir, "c.txt"), filepath.Join(dir, "a.yaml"))).To(Equal([]string{"c", "a"}))
	_, err := read(false, dir, filepath.Join(dir, "absent.yaml"))
	g.Expect(err).To(MatchError(ContainSubstring(`absent.yaml" does not exist`)))
}
