package integration

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/world"
)

// lastWarning keeps what the API server has warned of.
type lastWarning struct{ text string }

func (l *lastWarning) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	l.text = text
}

// dryRunClient returns an administrator's client that stores nothing.
func dryRunClient(adjust func(*rest.Config)) client.Client {
	config := rest.CopyConfig(w.Config)
	adjust(config)
	made, err := client.New(config, client.Options{Scheme: w.Client.Scheme(), Mapper: w.Mapper()})
	w.Must(err)
	return client.NewDryRunClient(made)
}

func mergePatch(text string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(text)) }

var _ = on(theFake, "Admission", func() {
	It("says what a deletion does to the IP, and keeps kubelets from our keys", func() {
		installAdmissionPolicy()
		w.Start()
		w.AddNode("a", world.Asking("p"))
		w.AddPool("p", poolSpec{})
		w.AddIP("usual", ipSpec{})
		w.AddIP("now", ipSpec{AddressSpec: v1alpha1.AddressSpec{ReleaseAfter: duration(0)}})
		w.AddIP("adopted", ipSpec{Existing: adopting(w.Cloud.Create(nil).IP)})
		member := w.AwaitServed("a").IP
		w.AwaitRest()

		var warning lastWarning
		user := dryRunClient(func(config *rest.Config) { config.WarningHandlerWithContext = &warning })
		const kept = " is kept for 24h from now and then released; until then, "
		for object, want := range map[client.Object]string{
			w.IP("usual"):   w.IP("usual").Status.PublicIPAddress + " of usual" + kept + "to get it back, apply usual",
			w.IP("now"):     "is released at once and for good",
			w.IP("adopted"): "stays in your account",
			w.IP("p-1"):     member + " of p-1" + kept + "pool p takes it back",
			w.Pool("p"):     "each IP that pool p has allocated" + kept + "to get it back, apply p again",
		} {
			w.Await(func(g Gomega) {
				g.Expect(user.Delete(w.Ctx, object)).To(Succeed())
				g.Expect(warning.text).To(ContainSubstring(want))
			})
		}

		kubelet := dryRunClient(func(config *rest.Config) {
			config.Impersonate.UserName = "system:node:a"
			config.Impersonate.Groups = []string{"system:nodes", "system:masters"}
		})
		refused := MatchError(ContainSubstring("a kubelet may not"))
		for _, change := range []string{
			`{"labels":{"externalip.dev/pool":"partner"}}`, `{"labels":{"externalip.dev/pool":null}}`,
			`{"labels":{"externalip.dev/other":""}}`, `{"labels":null}`,
			`{"annotations":{"externalip.dev/timed-out":"now"}}`, `{"annotations":null}`,
		} {
			patch := mergePatch(`{"metadata":` + change + `}`)
			w.Await(func(g Gomega) { g.Expect(kubelet.Patch(w.Ctx, w.Node("a"), patch)).To(refused, change) })
			Expect(kubelet.Status().Patch(w.Ctx, w.Node("a"), patch)).To(refused, change)
			Expect(user.Patch(w.Ctx, w.Node("a"), patch)).To(Succeed())
		}
		w.Create(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "bare"}})
		for _, name := range []string{"a", "bare"} {
			others := mergePatch(`{"metadata":{"labels":{"zone":"b"},"annotations":{"csi":"{}"}}}`)
			Expect(kubelet.Patch(w.Ctx, w.Node(name), others)).To(Succeed())
			Expect(kubelet.Status().Patch(w.Ctx, w.Node(name),
				mergePatch(`{"status":{"phase":"Running"}}`))).To(Succeed())
		}
		registering := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "new", Labels: world.Asking("p")}}
		Expect(kubelet.Create(w.Ctx, registering)).To(Succeed())
		w.RemoveNode("bare")

		By("refusing to unplace a protected address whose name looks like a member's")
		w.AddIP("sip-1", ipSpec{NodeName: "elsewhere", DeletionProtection: true})
		Expect(user.Patch(w.Ctx, w.IP("sip-1"), mergePatch(`{"spec":{"nodeName":null}}`))).To(
			MatchError(ContainSubstring("first unset spec.deletionProtection")))
	})

	It("refuses an edit that drops the placement of a protected object", func() {
		user := dryRunClient(func(*rest.Config) {})
		w.AddIP("pinned", ipSpec{NodeName: "a", DeletionProtection: true})
		w.AddIP("floating-1", ipSpec{NodeSelector: selecting(edgeRole), DeletionProtection: true})
		w.AddIP("following", ipSpec{FollowPod: &v1alpha1.FollowPod{Namespace: "voip"}, DeletionProtection: true})
		w.AddIP("open", ipSpec{NodeName: "a"})
		w.AddPool("p", poolSpec{NodeSelector: selecting(edgeRole), DeletionProtection: true})
		w.Must(w.Apply(example("claims-pool.yaml")))
		w.EditPool("media", func(spec *poolSpec) { spec.DeletionProtection = true })
		for _, row := range []struct {
			object  client.Object
			spec    string
			refused bool
		}{
			{w.IP("pinned"), `{"nodeName":null}`, true},
			{w.IP("pinned"), `{"nodeName":null,"deletionProtection":null}`, true},
			{w.IP("pinned"), `null`, true},
			{w.IP("floating-1"), `{"nodeSelector":null}`, true},
			{w.IP("following"), `{"followPod":null}`, true},
			{w.Pool("p"), `{"nodeSelector":null}`, true},
			{w.Pool("p"), `null`, true},
			{w.Pool("media"), `{"claims":null}`, true},
			{w.IP("pinned"), `{"nodeName":"b"}`, false},
			{w.IP("floating-1"), `{"nodeSelector":null,"nodeName":"b"}`, false},
			{w.IP("open"), `{"nodeName":null}`, false},
			{w.Pool("p"), `{"deletionProtection":false}`, false},
		} {
			want := Succeed()
			if row.refused {
				want = MatchError(ContainSubstring("first unset spec.deletionProtection"))
			}
			Expect(user.Patch(w.Ctx, row.object, mergePatch(`{"spec":`+row.spec+`}`))).To(want, row.spec)
		}
	})
})
