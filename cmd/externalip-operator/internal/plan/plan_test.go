package plan

import (
	"encoding/json"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/internal/manifest"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider/fake"
)

const edge = "nodeSelector: {matchLabels: {role: edge}}"

// rows returns the table of actions without its heading and its padding.
func rows(p *Plan) (rows []string) {
	_, table, _ := strings.Cut(tableOf(p.Actions), "\n")
	for line := range strings.Lines(table) {
		rows = append(rows, strings.Join(strings.Fields(line), " "))
	}
	return rows
}

func withPublicIP(node *corev1.Node) {
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeExternalIP, Address: "192.0.2.9"}}
}

func withTaint(node *corev1.Node) {
	node.Spec.Taints = []corev1.Taint{{Key: v1alpha1.TaintNotReady, Effect: corev1.TaintEffectNoSchedule}}
}

func cordon(node *corev1.Node) { node.Spec.Unschedulable = true }

func moveSIP(s *site) *Plan {
	s.serve(ip("sip", "nodeName: a"))
	return s.plan(false, ip("sip", "nodeName: b"))
}

func drainA(s *site) *Plan {
	s.serve(pool(edge + ", maxAddresses: 1, handover: {policy: WhenDrained}"))
	s.addNode("c", "edge")
	s.serve()
	s.editNode("a", cordon)
	return s.plan(false)
}

func leaveOrphan(s *site) *Plan {
	s.account.Create(map[string]string{
		v1alpha1.TagCluster: clusterID, v1alpha1.TagName: "gone", v1alpha1.TagReclaim: "Delete",
	})
	return s.plan(false)
}

// TestPlans begins each case with the nodes a, whose role is edge, and b.
func TestPlans(t *testing.T) {
	for name, c := range map[string]struct {
		settings   []setting
		plan       func(*site) *Plan
		rows       []string
		disruptive bool
		problem    v1alpha1.Reason
	}{
		"a new address": {
			plan: func(s *site) *Plan { return s.plan(false, ip("sip", "nodeName: a")) },
			rows: []string{"now allocate sip new-1 -", "now bind sip new-1 a"},
		},
		"the file as it was applied": {plan: func(s *site) *Plan {
			s.serve(ip("sip", "nodeName: a"))
			return s.plan(false, ip("sip", "nodeName: a"))
		}},
		"a working node's own public IP": {
			plan: func(s *site) *Plan {
				s.editNode("a", withPublicIP)
				return s.plan(false, ip("sip", "nodeName: a"))
			},
			rows:       []string{"now allocate sip new-1 -", "now bind sip new-1 a replaces 192.0.2.9; disrupts a"},
			disruptive: true,
		},
		"a waiting node's own public IP": {
			plan: func(s *site) *Plan {
				s.editNode("a", withPublicIP)
				s.editNode("a", withTaint)
				return s.plan(false, pool(edge+", taint: {waitForNodeAddress: true}"))
			},
			rows: []string{
				"now allocate p-1 new-1 -", "now bind p-1 new-1 a replaces 192.0.2.9",
				"now untaint p-1 new-1 a externalip.dev/not-ready",
			},
		},
		"a move in one call": {plan: moveSIP, rows: []string{"now move sip IP1 a -> b disrupts a"}, disruptive: true},
		"a move in two calls": {
			settings: []setting{movesInTwoCalls},
			plan:     moveSIP, rows: []string{"now move sip IP1 a -> b disrupts a"}, disruptive: true,
		},
		"a field removed from the file": {
			plan: func(s *site) *Plan {
				s.serve(ip("sip", "nodeName: a"))
				return s.plan(false, ip("sip", ""))
			},
			rows: []string{"now unbind sip IP1 a disrupts a"}, disruptive: true,
		},
		"a deletion": {
			plan: func(s *site) *Plan {
				s.serve(ip("sip", "nodeName: a"))
				return s.plan(true, ip("sip", ""))
			},
			rows: []string{"now unbind sip IP1 a disrupts a", "now release sip IP1 -"}, disruptive: true,
		},
		"an adoption in place": {
			plan: func(s *site) *Plan {
				address := s.account.Create(nil)
				s.account.Attach(address.ID, s.addNode("c", "other"))
				return s.plan(false, ip("sip", "nodeName: c, existing: {address: "+address.IP+"}"))
			},
			rows: []string{"now adopt sip IP1 c"},
		},
		"a failover that is to come": {
			plan: func(s *site) *Plan {
				s.serve(ip("sip", edge+", failoverAfter: 2m"))
				s.addNode("c", "edge")
				s.editNode("a", readiness(corev1.ConditionFalse))
				return s.plan(false)
			},
			rows: []string{"in 2m move sip IP1 a -> c"},
		},
		"a release after the idle timeout": {
			plan: func(s *site) *Plan {
				s.serve(pool("spareAddresses: 1"))
				return s.plan(false, pool("idleTimeout: 48h"))
			},
			rows: []string{"in 48h release p-1 IP1 -"}, disruptive: true,
		},
		"a node that is drained": {
			plan: drainA,
			rows: []string{
				"now move p-1 IP1 a -> c disrupts a", "now taint - - a externalip.dev/not-ready",
				"now untaint p-1 IP1 c externalip.dev/not-ready",
			},
			disruptive: true,
		},
		"a node that still runs a pod": {
			plan: func(s *site) *Plan {
				s.pods["a"] = []corev1.Pod{{}}
				return drainA(s)
			},
			problem: v1alpha1.ReasonPoolAtMaximum,
		},
		"an orphan that is reported": {plan: leaveOrphan},
		"an orphan that is released": {
			settings: []setting{releasesOrphans},
			plan:     leaveOrphan, rows: []string{"in 2m5s release gone IP1 -"}, disruptive: true,
		},
		"a node that does not exist": {
			plan: func(s *site) *Plan { return s.plan(false, ip("sip", "nodeName: typo")) },
			rows: []string{"now allocate sip new-1 -"}, problem: v1alpha1.ReasonNodeNotFound,
		},
	} {
		t.Run(name, func(t *testing.T) {
			withSite(t, c.settings, func(s *site) {
				s.addNode("a", "edge")
				s.addNode("b", "other")
				p := c.plan(s)
				got := strings.Join(rows(p), "\n")
				for _, address := range s.account.Addresses() {
					got = strings.ReplaceAll(got, address.IP, "IP1")
				}
				s.Expect(got).To(Equal(strings.Join(c.rows, "\n")), p.Text())
				s.Expect(p.Disruptive).To(Equal(c.disruptive))
				if c.problem != "" {
					s.Expect(p.Problems).To(ConsistOf(HaveField("Reason", c.problem)))
				}
			})
		})
	}
}

func TestAFailedReadGivesNoPlan(t *testing.T) {
	for _, operation := range []cloudmodel.Operation{cloudmodel.OpRead, cloudmodel.OpInstances} {
		withSite(t, nil, func(s *site) {
			s.addNode("a", "edge")
			s.account.Intercept(func(call cloudmodel.Call) (fault cloudmodel.Fault) {
				if call.Operation == operation {
					fault.Err = cloudmodel.ErrDenied
				}
				return fault
			})
			_, err := Make(s.ctx, s.request(false, ip("sip", "nodeName: a")))
			s.Expect(err).To(MatchError(ContainSubstring("denied")))
		})
	}
}

func TestAnotherAccountGivesNoPlan(t *testing.T) {
	withSite(t, nil, func(s *site) {
		s.addNode("a", "edge")
		s.serve(ip("sip", "nodeName: a"))
		request := s.request(false)
		request.Cloud = fake.New(cloudmodel.New(fake.Style, cloudmodel.Settings{}), "plan")
		_, err := Make(s.ctx, request)
		s.Expect(err).To(MatchError(ContainSubstring("shows none of this cluster's addresses")))
	})
}

func TestAnotherClusterIDGivesNoPlan(t *testing.T) {
	withSite(t, nil, func(s *site) {
		s.serve(ip("sip", ""))
		request := s.request(true, ip("sip", ""))
		request.Options.ClusterID = "green"
		_, err := Make(s.ctx, request)
		s.Expect(err).To(MatchError(ContainSubstring(`the cluster "blue", but the plan is for "green"`)))
	})
}

func TestAnObjectOutsideTheWatchFilterIsPointedOut(t *testing.T) {
	withSite(t, nil, func(s *site) {
		s.options.Scope = "media"
		p := s.plan(false, ip("sip", ""))
		s.Expect(p.Actions).To(BeEmpty())
		s.Expect(p.Objects[0].Note).To(HaveSuffix("lacks the label externalip.dev/watch-filter=media"))
	})
}

func TestOutput(t *testing.T) {
	g := NewWithT(t)
	p := newPlan(clusterID, findings{
		objects: []manifest.Change{
			{Kind: "ExternalIP", Name: "sip", Outcome: manifest.Configured, Note: "a note"},
			{APIVersion: "v1", Kind: "Secret", Name: "s", Outcome: manifest.Skipped},
		},
		actions: []*Action{
			{Verb: Move, ExternalIP: "sip", IP: "192.0.2.1", FromNode: "a", Node: "b", Disrupts: []string{"a"}},
			{Verb: Release, AfterSeconds: 600, ExternalIP: "p-1", IP: "192.0.2.2"},
		},
		problems: []Problem{{Kind: "ExternalIP", Name: "web", Reason: "NodeNotFound", Message: "there is no node c"}},
	})
	g.Expect(p.Text()).To(Equal(`Plan for the cluster with the id blue. Nothing has been changed.
  ExternalIP sip: configured (a note)
  Other kinds are skipped: Secret (v1)

WHEN    ACTION   EXTERNALIP  IP         NODE    NOTE
now     move     sip         192.0.2.1  a -> b  disrupts a
in 10m  release  p-1         192.0.2.2  -

Not Ready in the end:
  ExternalIP web: NodeNotFound: there is no node c

Total: 1 to move, 1 to release.
Working nodes that would lose or change their public IP: a
Addresses that would be released: 192.0.2.2
`))
	g.Expect(json.Marshal(p.Actions[0])).To(MatchJSON(`{"action": "move", "afterSeconds": 0, "externalIP": "sip",
		"ip": "192.0.2.1", "fromNode": "a", "node": "b", "disrupts": ["a"]}`))
	g.Expect(json.Marshal(newPlan(clusterID, findings{}))).To(MatchJSON(`{
		"clusterID": "blue", "objects": [], "actions": [], "problems": [], "disruptedNodes": [], "disruptive": false,
		"regardless": [], "closedPorts": [],
		"totals": {"allocate": 0, "adopt": 0, "bind": 0, "move": 0, "unbind": 0, "release": 0, "taint": 0,
			"untaint": 0, "tag": 0, "configure": 0, "create-group": 0, "add-rule": 0, "remove-rule": 0,
			"describe-rule": 0, "attach": 0, "detach": 0, "delete-group": 0}}`))
	delays := map[int64]string{0: "now", 30: "in 30s", 90: "in 1m30s", 3600: "in 1h", 4200: "in 1h10m"}
	for seconds, text := range delays {
		g.Expect(when(seconds)).To(Equal(text))
	}
}
