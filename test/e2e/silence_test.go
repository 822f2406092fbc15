package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

// scrape has the value of each of the operator's series at one moment.
type scrape map[string]string

var sampleLine = regexp.MustCompile(`(?m)^(externalip_\w+(?:\{.*\})?) (\S+)$`)

func scrapeFrom(address string) scrape {
	_, text := get(Default, "http://"+address+"/metrics", "")
	samples := scrape{}
	for _, line := range sampleLine.FindAllStringSubmatch(text, -1) {
		samples[line[1]] = line[2]
	}
	Expect(samples).NotTo(BeEmpty())
	return samples
}

// expectAlerts replays scrapes, 30 seconds apart, against the chart's rules. It expects each selector of ALERTS to
// have matched a firing alert by the last of them, or not to have.
func expectAlerts(scrapes []scrape, fired map[string]bool) {
	GinkgoHelper()
	type (
		series struct {
			Series string `json:"series"`
			Values string `json:"values"`
		}
		sample struct {
			Labels string `json:"labels"`
			Value  int    `json:"value"`
		}
		query struct {
			Expr     string   `json:"expr"`
			EvalTime string   `json:"eval_time"`
			Samples  []sample `json:"exp_samples"`
		}
	)
	var (
		input   []series
		queries []query
		all     = scrape{}
	)
	for _, samples := range scrapes {
		maps.Copy(all, samples)
	}
	for name := range all {
		var values []string
		for _, samples := range scrapes {
			values = append(values, cmp.Or(samples[name], "stale"))
		}
		input = append(input, series{name, strings.Join(values, " ")})
	}
	for selector, wanted := range fired {
		firing := `last_over_time(ALERTS{alertstate="firing",` + selector + `}[1h])`
		q := query{Expr: firing, EvalTime: fmt.Sprint(30*(len(scrapes)-1), "s")}
		if wanted {
			q.Expr, q.Samples = "group("+firing+")", []sample{{"{}", 1}}
		}
		queries = append(queries, q)
	}
	text, err := json.Marshal(map[string]any{
		"rule_files": []string{filepath.Join(chart, "files", "alerts.yaml")}, "evaluation_interval": "30s",
		"tests": []any{map[string]any{"interval": "30s", "input_series": input, "promql_expr_test": queries}},
	})
	w.Must(err)
	file := filepath.Join(GinkgoT().TempDir(), "test.yaml")
	w.Must(os.WriteFile(file, text, 0o600))
	output, err := offline("", "promtool", "test", "rules", file)
	Expect(err).NotTo(HaveOccurred(), output)
}

// shapeOf returns the names of a series' metric and labels.
func shapeOf(series string) string {
	withoutValues := regexp.MustCompile(`="[^"]*"`).ReplaceAllString(series, "")
	names := regexp.MustCompile(`\w+`).FindAllString(withoutValues, -1)
	slices.Sort(names[1:])
	return strings.Join(names, " ")
}

// held repeats a scrape for some minutes.
func held(samples scrape, minutes int) []scrape { return slices.Repeat([]scrape{samples}, 2*minutes+1) }

// troubles returns the reasons that status begins with, by their objects.
func troubles() map[string]v1alpha1.Reason {
	var status struct {
		Problems []struct {
			Object string
			Reason v1alpha1.Reason
		}
	}
	w.Must(json.Unmarshal([]byte(run("kubectl-externalip", "status", "-o", "json")), &status))
	reasons := map[string]v1alpha1.Reason{}
	for _, problem := range status.Problems {
		reasons[problem.Object] = problem.Reason
	}
	return reasons
}

// victim is a working address, alone on a node that has its name.
type victim struct {
	node, instance string
	address        cloudmodel.Address
	kubelet        *world.Port
}

var faults = map[string]func(victim){
	"unready":    func(v victim) { w.SetReady(v.node, false) },
	"hung":       func(v victim) { v.kubelet.Drop() },
	"terminated": func(v victim) { w.Cloud.Terminate(v.instance) },
	"released":   func(v victim) { w.Cloud.Destroy(v.address.ID) },
	"detached": func(v victim) { // Otherwise it would be back before anybody could look.
		w.Cloud.EditInstance(v.instance, func(i *cloudmodel.Instance) { i.RefusesBinding = true })
		w.Cloud.Detach(v.address.ID)
	},
	"untagged": func(v victim) { w.Cloud.Edit(v.address.ID, func(a *cloudmodel.Address) { clear(a.Tags) }) },
	"taken": func(v victim) {
		w.Cloud.Edit(v.address.ID, func(a *cloudmodel.Address) { a.Tags[v1alpha1.TagCluster] = "green" })
		w.Cloud.Attach(v.address.ID, w.Cloud.Launch())
	},
}

// trial is one way to break an address that is placed in one way.
type trial struct{ fault, way string }

func (t trial) node() string { return t.fault + "-" + t.way }

// trials returns every pair in a random order. Only a probe finds a hung node, and a terminated instance is how a
// pool's node ordinarily ends.
func trials(random *rand.Rand) (all []trial) {
	pointless := []trial{{"hung", "pinned"}, {"hung", "member"}, {"terminated", "member"}}
	for _, fault := range slices.Sorted(maps.Keys(faults)) {
		for _, way := range []string{"floating", "claimed", "pinned", "member"} {
			if t := (trial{fault, way}); !slices.Contains(pointless, t) {
				all = append(all, t)
			}
		}
	}
	random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all
}

// place gives the node an address, and returns what its user knows it by.
func (t trial) place() (object string) {
	node := t.node()
	selector := &metav1.LabelSelector{MatchLabels: world.Labels{"name": node}}
	var failover *v1alpha1.Failover
	if t.fault == "hung" {
		failover = &v1alpha1.Failover{Probe: &v1alpha1.Probe{}}
	}
	switch t.way {
	case "floating":
		w.AddIP(node, v1alpha1.ExternalIPSpec{NodeSelector: selector, Failover: failover})
	case "pinned":
		w.AddIP(node, v1alpha1.ExternalIPSpec{NodeName: node})
	case "member":
		w.AddPool(node, v1alpha1.ExternalIPPoolSpec{NodeSelector: selector, MaxAddresses: new(int32(1))})
		if t.fault == "detached" { // The pool frees a member that its node refuses, and the node waits.
			return "pool/" + node
		}
		return "extip/" + node + "-1"
	default:
		rules := &v1alpha1.ClaimRules{NamespaceSelector: &metav1.LabelSelector{}, NodeSelector: selector}
		w.AddPool(node, v1alpha1.ExternalIPPoolSpec{Claims: rules})
		w.AddClaim(client.ObjectKey{Namespace: world.Namespace, Name: node},
			v1alpha1.ExternalIPClaimSpec{PoolName: node, Failover: failover})
		w.AddPod(node, node, world.Labels{v1alpha1.LabelUse: node})
		w.SetPodCondition(node, corev1.PodReady, corev1.ConditionTrue)
		return "claim/" + node
	}
	return "extip/" + node
}

func expectNotReady(g Gomega, object string) {
	kind, name, _ := strings.Cut(object, "/")
	var conditions []metav1.Condition
	switch kind {
	case "claim":
		conditions = w.Claim(client.ObjectKey{Namespace: world.Namespace, Name: name}).Status.Conditions
	case "pool":
		conditions = w.Pool(name).Status.Conditions
	default:
		conditions = w.IP(name).Status.Conditions
	}
	g.Expect(meta.IsStatusConditionFalse(conditions, v1alpha1.ConditionReady)).
		To(BeTrue(), "%s: %v", object, conditions)
}

// replaceNodes rolls the nodes of a pool as an autoscaler does, and looks at the cluster after each step.
func replaceNodes(pool string, look func()) {
	w.AddPool(pool, v1alpha1.ExternalIPPoolSpec{})
	w.AddNode("rolled-0", world.Asking(pool))
	w.AwaitServed("rolled-0")
	for n := range 2 {
		old, next := fmt.Sprint("rolled-", n), fmt.Sprint("rolled-", n+1)
		w.AddNode(next, world.Asking(pool), world.Taint(v1alpha1.TaintNotReady), func(node *corev1.Node) {
			node.Status.Conditions[0].Status = corev1.ConditionFalse
		})
		look()
		w.AwaitServed(next)
		look()
		w.SetReady(next, true)
		w.Cordon(old)
		look()
		w.SetReady(old, false)
		look()
		w.RemoveNode(old)
		look()
	}
}

// Conditions and status take a resync period and 10 seconds at most, which TestAnAddressOnAnUnreadyNode and its
// neighbours pin on a fake clock. The alerts' times are stated here.
var _ = It("Every dead address shows in a condition, in status and in an alert, and a healthy one in none", func() {
	begin(sim.AWS, cluster.Start)
	DeferCleanup(w.ClosePorts)
	metrics := freeAddress()
	operator := spawnOperator("operator",
		"--resync-period=1s", "--metrics-secure=false", "--metrics-bind-address="+metrics)

	By("rolling a healthy pool")
	var healthy []scrape
	replaceNodes("default", func() {
		Expect(troubles()).To(BeEmpty())
		healthy = append(healthy, scrapeFrom(metrics))
	})
	var atRest scrape
	w.Await(func(g Gomega) { // The metrics come from the operator's cache, which lags.
		atRest = scrapeFrom(metrics)
		g.Expect(atRest).To(And(
			HaveKeyWithValue(`externalip_addresses{pool="default",state="Reserved"}`, "1"),
			HaveKeyWithValue(`externalip_waiting_nodes{pool="default"}`, "0"),
			Not(HaveKeyWithValue(HavePrefix("externalip_ready{"), "0"))))
	})
	healthy = append(healthy, held(atRest, 20)...)
	expectAlerts(healthy, map[string]bool{`alertname!=""`: false})

	By("breaking an address in each way")
	random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
	all, objects, kubelets := trials(random), map[trial]string{}, map[trial]*world.Port{}
	for _, t := range all {
		kubelets[t] = w.OpenPort()
		w.AddNode(t.node(), world.Labels{"name": t.node()}, kubelets[t].Kubelet)
		objects[t] = t.place()
	}
	w.AddFirewall("sip", world.Opening(world.Labels{v1alpha1.LabelPool: "default"}, 5060))
	group := w.AwaitFirewall("sip", v1alpha1.ReasonPortsOpen).Status.GroupID
	victims := map[trial]victim{}
	for _, t := range all {
		victims[t] = victim{t.node(), world.InstanceOf(w.Node(t.node())), w.AwaitServed(t.node()), kubelets[t]}
	}
	w.Await(func(g Gomega) {
		g.Expect(troubles()).To(And(
			HaveEach(v1alpha1.ReasonNoStandby), HaveKey("extip/hung-floating"), HaveKey("claim/hung-claimed")))
	})
	for _, t := range all {
		faults[t.fault](victims[t])
	}
	w.Fail(cloudmodel.OpAttach, cloudmodel.Fault{Err: cloudmodel.ErrDenied})
	w.Cloud.SetAttached(group, world.InstanceOf(w.Node("rolled-2")), 0, false)

	w.AwaitFirewall("sip", v1alpha1.ReasonPermissionDenied)
	w.Await(func(g Gomega) {
		shown := troubles()
		g.Expect(shown).To(HaveKey("firewall/sip"))
		for _, object := range objects {
			expectNotReady(g, object)
			g.Expect(shown).To(HaveKeyWithValue(object, Not(Equal(v1alpha1.ReasonNoStandby))))
		}
	})
	var broken scrape
	w.Await(func(g Gomega) {
		broken = scrapeFrom(metrics)
		kinds := map[string]string{"extip": "ExternalIP", "claim": "ExternalIPClaim", "pool": "ExternalIPPool"}
		for _, object := range objects {
			kind, name, _ := strings.Cut(object, "/")
			series := fmt.Sprintf(`externalip_ready{kind=%q,name=%q,`, kinds[kind], name)
			g.Expect(broken).To(HaveKeyWithValue(HavePrefix(series), "0"))
		}
	})
	soon, later := map[string]bool{}, map[string]bool{`alertname="ExternalIPFirewallNotReady"`: true}
	for _, t := range all {
		switch {
		case t == trial{"detached", "member"}:
			later[`alertname="ExternalIPNodesWaiting",pool="`+t.node()+`"`] = true
		case t.way == "member":
			soon[`alertname="ExternalIPDown",name="`+t.node()+`-1"`] = true
		default:
			soon[`alertname="ExternalIPDown",name="`+t.node()+`"`] = true
		}
	}
	expectAlerts(held(broken, 2), soon)
	expectAlerts(held(broken, 10), later)

	By("stopping the operator")
	operator.End(syscall.SIGTERM)
	Expect(troubles()).To(HaveKeyWithValue("", v1alpha1.ReasonOperatorDown))
	expectAlerts(append([]scrape{broken}, held(nil, 2)...), map[string]bool{`alertname="ExternalIPOperatorDown"`: true})

	By("finding each series of the rules' own tests among those that the operator emits")
	var emitted []string
	for series := range broken {
		emitted = append(emitted, shapeOf(series))
	}
	tests := w.Read("test", "testdata", "alerts-test.yaml")
	for _, series := range regexp.MustCompile(`series: '(.*?)'`).FindAllStringSubmatch(tests, -1) {
		Expect(emitted).To(ContainElement(shapeOf(series[1])))
	}
	rules := w.Read("charts", release, "files", "alerts.yaml")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(rules, -1) {
		Expect(tests).To(ContainSubstring("- alertname: " + alert[1] + "\n"))
	}
})
