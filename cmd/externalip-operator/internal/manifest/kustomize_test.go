package manifest

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
)

func TestAKustomizationIsBuiltAndNeverReadAsFiles(t *testing.T) {
	const sip = "apiVersion: externalip.dev/v1alpha1\nkind: ExternalIP\nmetadata: {name: sip}\n"
	g, root := NewWithT(t), t.TempDir()
	g.Expect(os.CopyFS(root, fstest.MapFS{
		"plain.yaml":              {Data: []byte(sip)},
		"prod/kustomization.yaml": {Data: []byte("resources: [sip.yaml]\npatches: [{path: patch.yaml}]\n")},
		"prod/sip.yaml":           {Data: []byte(sip + "spec: {nodeName: a}\n")},
		"prod/patch.yaml":         {Data: []byte(sip + "spec: {paused: true}\n")},
	})).To(Succeed())
	prod := filepath.Join(root, "prod")

	g.Expect(ReadKustomization(prod)).To(HaveField("Documents", ConsistOf(
		HaveField("Object", HaveKeyWithValue("spec", map[string]any{"nodeName": "a", "paused": true})))))
	g.Expect(ReadKustomization(root)).Error().To(MatchError(ContainSubstring("kustomization.yaml")))

	namesTheFlag := MatchError(ContainSubstring("use -k " + prod))
	g.Expect(Read([]string{prod}, false, nil)).Error().To(namesTheFlag)
	g.Expect(Read([]string{filepath.Join(prod, "kustomization.yaml")}, false, nil)).Error().To(namesTheFlag)
	g.Expect(Read([]string{root}, true, nil)).Error().To(namesTheFlag)
	g.Expect(Read([]string{root}, false, nil)).To(HaveField("Documents", HaveLen(1)))
}
