package trial

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/internal/direct"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/sim/gce"
	"externalip.dev/operator/test/sim/iam"
)

func TestMain(m *testing.M) {
	sim.Isolate()
	os.Exit(m.Run())
}

// rig is a trial with --firewalls and --port on a simulated account, under the printed policy.
type rig struct {
	*WithT
	Trial
	cloud  *sim.Cloud
	role   *iam.Role
	output strings.Builder
	// groupsBefore are those that the account starts with.
	groupsBefore []cloudmodel.Group
}

func newRig(t *testing.T, name sim.Name, settings provider.Config) *rig {
	r := &rig{WithT: NewWithT(t)}
	var err error
	r.cloud, err = sim.New(name, cloudmodel.Settings{Quota: 5, Settle: time.Millisecond})
	r.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(r.cloud.Close)
	r.role, err = r.cloud.Grant("trial", provider.PolicyRequest{ClusterID: "blue", Firewalls: true})
	r.Expect(err).NotTo(HaveOccurred())
	if settings.Endpoint == "" {
		settings.Endpoint = r.cloud.Endpoint("trial")
	}
	cloud, err := r.cloud.Connect(t.Context(), settings)
	r.Expect(err).NotTo(HaveOccurred())
	r.Trial = Trial{
		Cloud: direct.Cloud{Provider: cloud, Timeout: time.Minute, Lag: 20 * time.Millisecond}, ClusterID: "blue",
		From: Node{Name: "a", InstanceID: r.cloud.Launch()}, To: Node{Name: "b", InstanceID: r.cloud.Launch()},
		Token: "first", Port: 443, Firewalls: true, Source: "198.51.100.0/24", Dial: r.dial, Out: &r.output,
	}
	r.groupsBefore = r.cloud.Groups()
	return r
}

// dial opens no socket. It succeeds if the account would let the packet through to an instance.
func (r *rig) dial(_ context.Context, _, endpoint string) (net.Conn, error) {
	for _, address := range r.cloud.Addresses() {
		if address.IP+":443" == endpoint && address.Bound() && r.allows(address) {
			connection, _ := net.Pipe()
			return connection, nil
		}
	}
	return nil, os.ErrDeadlineExceeded
}

func (r *rig) allows(address cloudmodel.Address) (allowed bool) {
	if r.cloud.GCE != nil {
		for _, rule := range r.cloud.GCE.Rules() {
			allowed = allowed || slices.Contains(rule.DestinationRanges, address.PrivateIP+"/32")
		}
		return allowed
	}
	for _, id := range r.cloud.GroupsOf(address.Instance, 0) {
		for _, rule := range r.cloud.Group(id).Rules {
			allowed = allowed || rule.FromPort == 443 && rule.CIDR == r.Source
		}
	}
	return allowed
}

func (r *rig) hasEphemeralIP(node Node) (has bool) {
	r.cloud.ByHand(func(tx *cloudmodel.Tx) {
		instance, _ := tx.Instance(node.InstanceID)
		has = instance.Interfaces[0].Ephemeral.IP != ""
	})
	return has
}

func (r *rig) expectNothingLeft() {
	r.Eventually(r.cloud.Idle).WithTimeout(time.Minute).Should(BeTrue())
	r.Expect(r.cloud.Addresses()).To(BeEmpty(), r.output.String())
	r.Expect(r.cloud.Groups()).To(Equal(r.groupsBefore), r.output.String())
	if r.cloud.GCE != nil {
		r.Expect(r.cloud.GCE.Rules()).To(BeEmpty(), r.output.String())
		r.Expect(r.hasEphemeralIP(r.From) && r.hasEphemeralIP(r.To)).To(BeTrue(), r.output.String())
	}
}

// atWrite gives the nth write from now a fault.
func (r *rig) atWrite(n int32, fault cloudmodel.Fault) {
	var writes atomic.Int32
	r.cloud.Intercept(func(call cloudmodel.Call) cloudmodel.Fault {
		if call.Write() && writes.Add(1) == n {
			return fault
		}
		return cloudmodel.Fault{}
	})
}

func onEachCloud(t *testing.T, test func(*testing.T, sim.Name)) {
	inParallel(t, sim.Simulated, func(t *testing.T, i int) { test(t, sim.Simulated[i]) })
}

// inParallel runs cases that spend their time waiting, more at once than there are processors.
func inParallel[Name ~string](t *testing.T, names []Name, test func(*testing.T, int)) {
	var cases sync.WaitGroup
	for i, name := range names {
		cases.Go(func() { t.Run(string(name), func(t *testing.T) { test(t, i) }) })
	}
	cases.Wait()
}

func TestItPassesUnderThePrintedPolicy(t *testing.T) {
	onEachCloud(t, func(t *testing.T, name sim.Name) {
		r := newRig(t, name, provider.Config{})
		r.cloud.Tune(func(s *cloudmodel.Settings) { s.Lag, s.TagLag = 10*time.Millisecond, 10*time.Millisecond })
		r.Expect(r.Describe(t.Context())).To(Succeed())
		r.Expect(r.output.String()).To(ContainSubstring("allows TCP 443 from 198.51.100.0/24"))
		r.Expect(r.cloud.Calls(cloudmodel.Call.Write)).To(BeEmpty())

		r.Expect(r.Run(t.Context())).To(Succeed(), r.output.String())
		r.Expect(r.output.String()).To(MatchRegexp(`(?s)allocate: .*tag: .*bind to a: .*port on a: .*connect: .*` +
			`move to b: .*port on b: .*connect: .*no longer answers.*unbind: .*mark: .*take back: .*release: .*passed`))
		r.expectNothingLeft()
		if r.cloud.GCE != nil {
			givesBack := strings.Contains(r.output.String(), "the cloud gives a node a new ephemeral IP")
			r.Expect(givesBack).To(Equal(r.cloud.GCE.GivesEphemeralIPBack))
		}
	})
}

func TestItLeavesNothingHoweverItEnds(t *testing.T) {
	onEachCloud(t, func(t *testing.T, name sim.Name) {
		whole := newRig(t, name, provider.Config{})
		whole.Expect(whole.Run(t.Context())).To(Succeed())
		var points []string
		for n, call := range whole.cloud.Calls(cloudmodel.Call.Write) {
			points = append(points, fmt.Sprint(n+1, "-", call.Action))
		}
		for ending, end := range map[string]func(*rig, context.Context, int32){
			"a refusal": func(r *rig, ctx context.Context, n int32) {
				r.atWrite(n, cloudmodel.Fault{Err: cloudmodel.ErrDenied})
				_ = r.Run(ctx) // A refused dry run of an optional permission is no failure.
			},
			"a lost reply": func(r *rig, ctx context.Context, n int32) {
				r.atWrite(n, cloudmodel.Fault{LoseReply: true})
				// Most calls can be repeated, and then it passes. None is repeated in vain until the time is up.
				r.Expect(fmt.Sprint(r.Run(ctx))).NotTo(ContainSubstring("after " + r.Cloud.Timeout.String()))
			},
			"Ctrl-C": func(r *rig, ctx context.Context, n int32) {
				ctx, cancel := context.WithCancel(ctx)
				defer cancel()
				r.atWrite(n, cloudmodel.Fault{Then: cancel})
				r.Expect(r.Run(ctx)).To(MatchError(context.Canceled))
			},
			"a kill": (*rig).killAndRunAgain,
		} {
			t.Run(ending, func(t *testing.T) {
				inParallel(t, points, func(t *testing.T, i int) {
					r := newRig(t, name, provider.Config{})
					end(r, t.Context(), int32(i+1)) //nolint:gosec // A count of calls fits.
					r.expectNothingLeft()
				})
			})
		}
	})
}

// killAndRunAgain takes the steps with no cleaning up, and then runs a new trial that has no memory of them.
func (r *rig) killAndRunAgain(ctx context.Context, n int32) {
	alive, kill := context.WithCancel(ctx)
	defer kill()
	r.atWrite(n, cloudmodel.Fault{Then: kill})
	killed := &run{Trial: r.Trial}
	for _, next := range killed.steps() {
		if killed.take(alive, next) != nil {
			break
		}
	}
	var err error
	r.Cloud.Provider, err = r.cloud.Provider(ctx, "trial")
	r.Expect(err).NotTo(HaveOccurred())
	r.Token = "second"
	r.Expect(r.Run(ctx)).To(Succeed(), r.output.String())
}

func TestAPrivateNodeStaysPrivate(t *testing.T) {
	r := newRig(t, sim.GCP, provider.Config{})
	r.To.InstanceID = r.cloud.Launch(gce.Private)
	r.Expect(r.Run(t.Context())).To(Succeed())
	r.Expect([]bool{r.hasEphemeralIP(r.From), r.hasEphemeralIP(r.To)}).To(Equal([]bool{true, false}))
}

func TestItSaysWhatIsWrongWithThePort(t *testing.T) {
	answers := func(context.Context, string, string) (net.Conn, error) {
		connection, _ := net.Pipe()
		return connection, nil
	}
	fails := func(err error) func(context.Context, string, string) (net.Conn, error) {
		return func(context.Context, string, string) (net.Conn, error) { return nil, err }
	}
	for message, dial := range map[string]func(context.Context, string, string) (net.Conn, error){
		"another rule allows that port": answers,
		"nothing on the node listens":   fails(syscall.ECONNREFUSED),
		"route to the internet":         fails(os.ErrDeadlineExceeded),
	} {
		r := newRig(t, sim.AWS, provider.Config{})
		r.Dial = dial
		r.Expect(r.Run(t.Context())).To(MatchError(ContainSubstring(message)))
		r.expectNothingLeft()
	}
}

func TestItRefusesANodeThatItCouldHarm(t *testing.T) {
	r := newRig(t, sim.AWS, provider.Config{})
	public := []corev1.NodeAddress{{Type: corev1.NodeExternalIP, Address: "203.0.113.7"}}
	for message, edit := range map[string]func(*corev1.Node){
		"":                        func(n *corev1.Node) { n.Name = "own" },
		"kubectl cordon a":        func(n *corev1.Node) { n.Spec.Unschedulable = false },
		"already has the address": func(n *corev1.Node) { n.Labels[v1alpha1.LabelAddress] = "203.0.113.7" },
		"would cut itself off":    func(n *corev1.Node) { n.Name, n.Status.Addresses = "own", public },
		"no providerID":           func(n *corev1.Node) { n.Spec.ProviderID = "" },
		"not an EC2 instance":     func(n *corev1.Node) { n.Spec.ProviderID = "kind://a" },
		"Karpenter":               func(n *corev1.Node) { n.Labels["karpenter.sh/nodepool"] = "default" },
	} {
		node := &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: true,
			ProviderID: r.cloud.ProviderID(r.From.InstanceID)}}
		node.Name, node.Labels = "a", map[string]string{}
		edit(node)
		_, err := Rules{Cloud: r.Cloud, OwnNode: "own", Firewalls: true}.Accept(node)
		if message == "" {
			r.Expect(err).NotTo(HaveOccurred(), "a private node keeps its way out")
		} else {
			r.Expect(err).To(MatchError(ContainSubstring(message)))
		}
	}

	theirs := r.cloud.Create(nil)
	r.cloud.Attach(theirs.ID, r.To.InstanceID)
	r.Expect(r.Run(t.Context())).To(MatchError(ContainSubstring("node b already has the address " + theirs.ID)))
	r.Expect(r.cloud.Addresses()).To(ConsistOf(HaveField("Instance", r.To.InstanceID)))
}

func TestItTriesASecondaryIPOfTheFirstNode(t *testing.T) {
	r := newRig(t, sim.AWS, provider.Config{})
	r.SecondaryIP = r.cloud.AssignIP(r.To.InstanceID, 1, false)
	r.Expect(r.Run(t.Context())).To(MatchError(ContainSubstring("no interface of node a has " + r.SecondaryIP)))

	var visited []string
	r.cloud.Observe(func(change cloudmodel.Change) {
		if change.After != nil {
			visited = append(visited, change.After.PrivateIP)
		}
	})
	r.SecondaryIP = r.cloud.AssignIP(r.From.InstanceID, 1, true)
	r.Expect(r.Run(t.Context())).To(Succeed(), r.output.String())
	r.expectNothingLeft()
	r.Expect(visited).To(ContainElement(r.SecondaryIP))
}

func TestItTakesNoLeftoverOffANodeThatItWasNotGiven(t *testing.T) {
	r := newRig(t, sim.AWS, provider.Config{})
	other := r.cloud.Launch()
	left := r.cloud.Create(map[string]string{v1alpha1.TagCluster: "blue", v1alpha1.TagName: ownership.TrialName})
	r.cloud.Attach(left.ID, other)
	r.Expect(r.Run(t.Context())).To(MatchError(ContainSubstring(left.IP + " on " + other)))
	r.Expect(r.cloud.Calls(cloudmodel.Call.Write)).To(BeEmpty())
}
