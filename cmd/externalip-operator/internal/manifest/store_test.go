package manifest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func documentOf(g Gomega, text string) Document {
	files, err := Read([]string{"-"}, false, strings.NewReader(text))
	g.Expect(err).NotTo(HaveOccurred())
	return files.Documents[0]
}

func TestApply(t *testing.T) {
	for name, c := range map[string]struct {
		// applied is the file of an earlier kubectl apply, and stored an object that came in another way.
		applied, stored, file string
		outcome               Outcome
		generation            int64
		spec, note, err       string
	}{
		"a new object gets the defaults": {outcome: Created, generation: 1, spec: `{}`},
		"the same file": {
			applied: "spec: {nodeName: a}", file: "spec: {nodeName: a}",
			outcome: Unchanged, generation: 1, spec: `{"nodeName": "a"}`,
		},
		"a field that left the file goes": {
			applied: "spec: {nodeName: a, paused: true}", file: "spec: {nodeName: b}",
			outcome: Configured, generation: 2, spec: `{"nodeName": "b"}`,
		},
		"a field that no apply set stays": {
			stored: "spec: {nodeName: a}", file: "spec: {paused: true}",
			outcome: Configured, generation: 1, spec: `{"nodeName": "a", "paused": true}`, note: "keeps spec.nodeName",
		},
		"null removes it": {
			stored: "spec: {nodeName: a}", file: "spec: {nodeName: null}",
			outcome: Configured, generation: 1, spec: `{}`,
		},
		"a label is no new generation": {
			applied: "spec: {}", file: "  labels: {a: b}\nspec: {}", outcome: Configured, generation: 1, spec: `{}`,
		},
		"a namespace and a status are ignored": {
			file: "  namespace: x\nstatus: {addressID: a}", outcome: Created, generation: 1, spec: `{}`,
		},

		"an unknown field":    {file: "spec: {nodename: a}", err: `unknown field "spec.nodename"`},
		"unknown metadata":    {file: "  label: {a: b}", err: `unknown field "metadata.label"`},
		"a label's value":     {file: "  labels: {a: b c}", err: "metadata.labels: Invalid value"},
		"a wrong type":        {file: "spec: {paused: maybe}", err: "spec.paused in body must be of type boolean"},
		"a value not offered": {file: "spec: {reclaimPolicy: Keep}", err: `Unsupported value: "Keep"`},
		"a rule":              {file: "spec: {failoverAfter: 1d}", err: "there is no d"},
		"a rule on the merged object": {
			stored: "spec: {nodeName: a}", file: "spec: {followPod: {namespace: b}}", err: "set at most one of",
		},
		"a transition rule": {
			applied: "spec: {existing: {address: 192.0.2.1}}", file: "spec: {existing: {address: 192.0.2.2}}",
			err: "is immutable",
		},
		"an old resource version": {applied: "spec: {}", file: `  resourceVersion: "7"`, err: "has been modified"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			apply := func(store *Store, rest string) (Change, error) {
				return store.Apply(t.Context(), documentOf(g, manifestOf(KindIP, "sip", rest)), time.Now())
			}
			store := NewStore(nil)
			if c.stored != "" {
				stored := documentOf(g, manifestOf(KindIP, "sip", c.stored+"\nstatus: {}"))
				stored.SetResourceVersion("1")
				store = NewStore([]unstructured.Unstructured{*stored.Unstructured})
			}
			if c.applied != "" {
				g.Expect(apply(store, c.applied)).To(HaveField("Outcome", Created))
			}

			change, err := apply(store, c.file)
			if c.err != "" {
				g.Expect(err).To(MatchError(And(
					HavePrefix(`standard input: ExternalIP "sip" is invalid`), ContainSubstring(c.err))))
				return
			}
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(change.Outcome).To(Equal(c.outcome))
			g.Expect(change.Note).To(ContainSubstring(c.note))
			if c.note == "" {
				g.Expect(change.Note).To(BeEmpty())
			}
			object := store.Objects()[0]
			g.Expect(json.Marshal(object.Object["spec"])).To(MatchJSON(c.spec))
			g.Expect(object.GetGeneration()).To(Equal(c.generation))
			g.Expect(object.GetNamespace()).To(BeEmpty())
			g.Expect(object.Object["status"]).NotTo(HaveKey("addressID"))
		})
	}
}

func TestDelete(t *testing.T) {
	const finalizer = "  finalizers: [externalip.dev/cleanup]\n"
	for name, c := range map[string]struct {
		name, rest    string
		outcome       Outcome
		stays, marked bool
	}{
		"without a finalizer": {name: "sip", outcome: Deleted},
		"with a finalizer":    {name: "sip", rest: finalizer, outcome: Deleted, stays: true, marked: true},
		"another object":      {name: "other", outcome: NotFound, stays: true},
		"protected": {
			name: "sip", rest: finalizer + "spec: {deletionProtection: true}", outcome: Protected, stays: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			stored := documentOf(g, manifestOf(KindIP, c.name, c.rest))
			store := NewStore([]unstructured.Unstructured{*stored.Unstructured})
			change := store.Delete(documentOf(g, manifestOf(KindIP, "sip", "")), time.Now())
			g.Expect(change.Outcome).To(Equal(c.outcome))
			if !c.stays {
				g.Expect(store.Objects()).To(BeEmpty())
				return
			}
			g.Expect(store.Objects()).To(HaveLen(1))
			marked := store.Objects()[0].GetDeletionTimestamp() != nil
			g.Expect(marked).To(Equal(c.marked))
		})
	}
}

func TestTheEmbeddedCRDsAreCurrent(t *testing.T) {
	g := NewWithT(t)
	paths, _ := filepath.Glob("../../../../config/crd/bases/*.yaml")
	g.Expect(paths).NotTo(BeEmpty())
	for _, path := range paths {
		generated, err := os.ReadFile(path)
		g.Expect(err).NotTo(HaveOccurred())
		embedded, err := crds.ReadFile("crds/" + filepath.Base(path))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(string(embedded)).To(Equal(string(generated)), "run `make generate` for %s", path)
	}
}
