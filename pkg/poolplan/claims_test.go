package poolplan

import (
	"maps"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	gomegatypes "github.com/onsi/gomega/types"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
)

// testClaim returns the claim "namespace/name" on pool p. Its UID is that text too.
func testClaim(key string) v1alpha1.ExternalIPClaim {
	namespace, name, _ := strings.Cut(key, "/")
	return v1alpha1.ExternalIPClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(key)},
		Spec:       v1alpha1.ExternalIPClaimSpec{PoolName: "p"},
	}
}

// withClaims adds claims, and the namespaces voip and web of team voice, and other of no team.
func withClaims(keys ...string) func(*Input) {
	return func(in *Input) {
		voice := map[string]string{"team": "voice"}
		in.Claims.Namespaces = map[string]map[string]string{"voip": voice, "web": voice, "other": nil}
		for _, key := range keys {
			in.Claims.Items = append(in.Claims.Items, testClaim(key))
		}
	}
}

func both(changes ...func(*Input)) func(*Input) {
	return func(in *Input) {
		for _, change := range changes {
			change(in)
		}
	}
}

func servingClaims(limit ...int32) poolSpec {
	rules := &v1alpha1.ClaimRules{
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"team": "voice"}},
		NodeSelector:      selectingRole("edge"),
	}
	if len(limit) > 0 {
		rules.MaxPerNamespace = &limit[0]
	}
	return poolSpec{Claims: rules}
}

func keptForClaim(key string) func(*entry) {
	return func(e *entry) {
		claim := testClaim(key)
		e.ip.Spec.ClaimRef = &v1alpha1.ClaimReference{Namespace: claim.Namespace, Name: claim.Name}
		if e.address.ID != "" {
			e.address.Tags[v1alpha1.TagClaim] = key
		}
	}
}

func claimedBy(key string) func(*entry) {
	return func(e *entry) {
		keptForClaim(key)(e)
		ref := e.ip.Spec.ClaimRef
		ref.UID, ref.NodeSelector = types.UID(key), selectingRole("edge")
		e.ip.Spec.FollowPod = &v1alpha1.FollowPod{Namespace: ref.Namespace}
		e.ip.Labels[v1alpha1.LabelClaimNamespace], e.ip.Labels[v1alpha1.LabelClaimName] = ref.Namespace, ref.Name
		delete(e.ip.Annotations, v1alpha1.AnnotationFreeSince)
	}
}

// followedTo puts a member on a node without naming that in its spec.
func followedTo(node string) func(*entry) {
	return func(e *entry) {
		boundTo(node)(e)
		e.ip.Spec.NodeName = ""
	}
}

// onlyMarked leaves only an address, which is due for release in an hour.
func onlyMarked(e *entry) {
	objectLost(e)
	e.address.Tags[v1alpha1.TagReclaim] = "Delete"
	maps.Copy(e.address.Tags, ownership.NewMark(now, time.Hour).Tags())
}

func releasingAfterAnHour(in *Input) { in.ReleaseAfter = time.Hour }

func givesTo(key string) gomegatypes.GomegaMatcher {
	return HaveField(
		"Writes",
		ContainElement(HaveField("New.Spec.ClaimRef", HaveValue(HaveField("UID", types.UID(key))))),
	)
}

func tells(reasons ...v1alpha1.Reason) gomegatypes.GomegaMatcher {
	return WithTransform(func(plan Plan) (told []v1alpha1.Reason) {
		for _, report := range plan.Claims {
			told = append(told, report.Problem.Reason)
		}
		return told
	}, Equal(reasons))
}

func TestAClaimGetsAMember(t *testing.T) {
	closed, full := servingClaims(), servingClaims()
	closed.Existing, full.MaxAddresses = edgeTags(), new(int32(1))
	takingOver := servingClaims()
	takingOver.Existing = edgeTags()
	takingOver.Existing.TakeOverFrom = "green"
	green := tagged(v1alpha1.TagCluster, "green")
	runPool(t, []poolCase{
		{
			name:   "a new one",
			spec:   servingClaims(),
			given:  withClaims("voip/sip"),
			writes: []string{"create p-1 free"},
			also: And(
				givesTo("voip/sip"),
				tells(v1alpha1.ReasonMemberPending),
				writesField(
					"Spec.FollowPod.Namespace",
					"voip",
				),
				writesField("Spec.ClaimRef.NodeSelector", selectingRole("edge")),
			),
		},
		{
			name:    "a free one",
			spec:    servingClaims(),
			given:   withClaims("voip/sip"),
			entries: []entry{testMember("p-1")},
			writes:  []string{"update p-1 free"},
			also:    givesTo("voip/sip"),
		},
		{
			name: "a free one only once it has left its node", spec: servingClaims(), given: withClaims("voip/sip"),
			entries: []entry{testMember("p-1", followedTo("a"), freeFor(time.Second))},
			also:    tells(v1alpha1.ReasonMemberPending),
		},
		{
			name: "no free one in a location without its nodes", spec: servingClaims(),
			given:   both(withClaims("voip/sip"), func(in *Input) { in.Claims.Locations = sets.New("here") }),
			entries: []entry{testMember("p-1", func(e *entry) { e.address.Location = "there" })},
			writes:  []string{"create p-2 free"},
		},
		{
			name:  "a free one in place of one that the cloud refuses",
			spec:  servingClaims(),
			given: withClaims("voip/sip"),
			entries: []entry{
				blankMember("p-1", claimedBy("voip/sip"), failing(v1alpha1.ReasonQuotaExceeded)),
				testMember("p-2"),
			},
			writes: []string{"update p-2 free", "delete p-1"},
		},
		{
			name: "a free one in place of one whose allocation hangs, which is not kept for it", spec: servingClaims(),
			given:   withClaims("voip/sip"),
			entries: []entry{blankMember("p-1", claimedBy("voip/sip"), allocationHangs), testMember("p-2")},
			writes:  []string{"update p-2 free", "update p-1 free"},
			also:    HaveField("Writes", ContainElement(HaveField("New.Spec.ClaimRef", BeNil()))),
		},
		{
			name: "a marked one before a new one", spec: servingClaims(),
			given:   both(withClaims("voip/sip"), releasingAfterAnHour),
			entries: []entry{testMember("p-1", onlyMarked)}, writes: []string{"create p-1 free with id-p-1"},
		},
		{
			name: "the one that its name had in the other cluster", spec: takingOver, given: withClaims("voip/sip"),
			entries: []entry{
				edgeAddress("a", green, tagged(v1alpha1.TagClaim, "web/sip")), edgeAddress("b", green),
				edgeAddress("c", green, tagged(v1alpha1.TagClaim, "voip/sip")),
			},
			writes: []string{"create p-1 free with c"},
			also:   writesField("Spec.Existing.TakeOverFrom", v1alpha1.ClusterID("green")),
		},
		{
			name: "one that no claim had in the other cluster", spec: takingOver, given: withClaims("voip/sip"),
			entries: []entry{edgeAddress("a", green, tagged(v1alpha1.TagClaim, "web/sip")), edgeAddress("b", green)},
			writes:  []string{"create p-1 free with b"},
		},
		{name: "none without rules", given: withClaims("voip/sip"), also: tells(v1alpha1.ReasonClaimsNotAllowed)},
		{
			name: "none in another namespace", spec: servingClaims(), given: withClaims("other/sip", "unseen/sip"),
			also: tells(v1alpha1.ReasonNamespaceNotAllowed, v1alpha1.ReasonNamespaceNotAllowed),
		},
		{
			name:   "none beyond the cap",
			spec:   servingClaims(1),
			given:  withClaims("voip/a", "voip/b", "web/c"),
			writes: []string{"create p-1 free", "create p-2 free"},
			also: tells(
				v1alpha1.ReasonMemberPending,
				v1alpha1.ReasonNamespaceAtMaximum,
				v1alpha1.ReasonMemberPending,
			),
		},
		{
			name: "none from a closed pool", spec: closed, given: withClaims("voip/sip"),
			faults: []v1alpha1.Reason{v1alpha1.ReasonPoolExhausted}, also: tells(v1alpha1.ReasonPoolExhausted),
		},
		{
			name: "none that a node needs", spec: full, given: withClaims("voip/sip"),
			nodes:   []facts.Node{testNode("a")},
			entries: []entry{testMember("p-1")}, writes: []string{"update p-1 on a"},
			waiting: reasons{"a": v1alpha1.ReasonMemberPending},
			notes:   []v1alpha1.Reason{v1alpha1.ReasonPoolAtMaximum}, also: tells(v1alpha1.ReasonPoolAtMaximum),
		},
		{
			name: "none while the cloud is not seen", spec: servingClaims(), entries: []entry{testMember("p-1")},
			given: both(withClaims("voip/sip"), func(in *Input) {
				in.ListingProblem = problems.Because(v1alpha1.ReasonCloudUnavailable, "account 123 is down")
			}),
			also: And(tells(v1alpha1.ReasonCloudUnavailable),
				HaveField("Claims", HaveEach(HaveField("Problem.Message", Not(ContainSubstring("123")))))),
		},
		{
			name: "none from a paused pool", spec: poolSpec{Paused: true}, given: withClaims("voip/sip"),
			also: tells(v1alpha1.ReasonPaused),
		},
		{
			name: "none from a deleted pool", spec: servingClaims(), given: both(withClaims("voip/sip"), deletingPool),
			also: tells(v1alpha1.ReasonDeleting),
		},
	})
}

func TestAClaimKeepsItsMember(t *testing.T) {
	full := servingClaims()
	full.MaxAddresses, full.Handover.Policy = new(int32(1)), v1alpha1.HandoverWhenDraining
	sip := testMember("p-1", claimedBy("voip/sip"))
	shown := func(in *Input) { in.Claims.Items[0].Status.ExternalIPName = "p-2" }
	early := &v1alpha1.Failover{WhenDraining: true}
	runPool(t, []poolCase{
		{
			name:    "with no pod",
			spec:    servingClaims(),
			given:   withClaims("voip/sip"),
			entries: []entry{sip},
			also:    tells(""),
		},
		{
			name: "and passes its failover on", spec: servingClaims(), entries: []entry{sip},
			given:  both(withClaims("voip/sip"), func(in *Input) { in.Claims.Items[0].Spec.Failover = early }),
			writes: []string{"update p-1 free"}, also: writesField("Spec.Failover", early),
		},
		{name: "when the rules are removed", given: withClaims("voip/sip"), entries: []entry{sip}, also: tells("")},
		{name: "when the cap is lowered", spec: servingClaims(0), given: withClaims("voip/sip"), entries: []entry{sip}},
		{
			name: "on a draining node, while another waits", spec: full, given: withClaims("voip/sip"),
			nodes:   []facts.Node{testNode("a", draining), testNode("b")},
			entries: []entry{testMember("p-1", claimedBy("voip/sip"), followedTo("a"))},
			waiting: reasons{"b": v1alpha1.ReasonPoolAtMaximum}, also: HaveField("Associated", int32(1)),
		},
		{
			name:    "while claims cannot be read",
			spec:    servingClaims(),
			entries: []entry{sip},
			given:   func(in *Input) { in.Claims.Unknown = true },
			notes:   []v1alpha1.Reason{v1alpha1.ReasonClaimsNotInstalled},
		},
		{
			name: "the one that it shows, of two", spec: servingClaims(), given: both(withClaims("voip/sip"), shown),
			entries: []entry{sip, testMember("p-2", claimedBy("voip/sip"))}, writes: []string{"update p-1 free"},
			also: writesField("Spec.FollowPod", (*v1alpha1.FollowPod)(nil)),
		},
		{
			name: "and waits for one that is being deleted", spec: servingClaims(), given: withClaims("voip/sip"),
			entries: []entry{testMember("p-1", claimedBy("voip/sip"), deleting), testMember("p-2")},
		},
		{
			name: "that is paused, although it and its pool are deleted", spec: servingClaims(),
			given: both(withClaims("voip/sip"), func(in *Input) {
				in.Pool.DeletionTimestamp = &metav1.Time{Time: now}
			}),
			entries: []entry{testMember("p-1", claimedBy("voip/sip"), deleting, paused)}, also: tells(""),
		},
		{
			name: "rebuilt from its tags, whatever the rules are now", given: both(withClaims("voip/sip"), shown),
			entries: []entry{testMember("p-2", claimedBy("voip/sip"), objectLost)},
			writes:  []string{"create p-2 free with id-p-2"}, also: givesTo("voip/sip"),
		},
	})
}

func TestTheAddressOfADeletedClaim(t *testing.T) {
	kept := testMember("p-1", keptForClaim("voip/sip"))
	expired := testMember("p-1", keptForClaim("voip/sip"), freeFor(time.Hour))
	runPool(t, []poolCase{
		{
			name:    "is freed and kept",
			spec:    servingClaims(),
			entries: []entry{testMember("p-1", claimedBy("voip/sip"))},
			writes:  []string{"update p-1 free"},
			also: And(writesField("Spec.ClaimRef", &v1alpha1.ClaimReference{Namespace: "voip", Name: "sip"}),
				writesField("Spec.FollowPod", (*v1alpha1.FollowPod)(nil)), rechecksIn(10*time.Minute)),
		},
		{
			name: "goes to no node and no other claim", spec: servingClaims(), entries: []entry{kept},
			given: withClaims("voip/other", "web/sip"), nodes: []facts.Node{testNode("a")},
			writes:  []string{"create p-2 on a", "create p-3 free", "create p-4 free"},
			waiting: reasons{"a": v1alpha1.ReasonMemberPending}, also: HaveField("Free", int32(0)),
		},
		{
			name: "goes back to its name", spec: servingClaims(), given: withClaims("voip/sip"),
			entries: []entry{kept, testMember("p-2")}, writes: []string{"update p-1 free"}, also: givesTo("voip/sip"),
		},
		{
			name:    "goes back to its name ahead of a node, even late",
			spec:    servingClaims(),
			given:   withClaims("voip/sip"),
			entries: []entry{expired},
			nodes:   []facts.Node{testNode("a")},
			writes:  []string{"create p-2 on a", "update p-1 free"},
			waiting: reasons{"a": v1alpha1.ReasonMemberPending},
		},
		{
			name: "does not go back to a namespace that is no longer allowed", spec: servingClaims(),
			given: withClaims("other/sip"), entries: []entry{testMember("p-1", keptForClaim("other/sip"))},
			also: tells(v1alpha1.ReasonNamespaceNotAllowed),
		},
		{
			name:  "counts towards the cap",
			spec:  servingClaims(2),
			given: withClaims("voip/new"),
			entries: []entry{
				kept,
				testMember("p-2", keptForClaim("voip/old"), freeFor(5*time.Minute)),
				testMember("p-3"),
			},
			also: tells(v1alpha1.ReasonNamespaceAtMaximum),
		},
		{
			name: "goes to a node after the idle timeout", spec: servingClaims(), entries: []entry{expired},
			nodes: []facts.Node{testNode("a")}, writes: []string{"update p-1 on a"},
			waiting: reasons{"a": v1alpha1.ReasonMemberPending},
			also:    writesField("Spec.ClaimRef", (*v1alpha1.ClaimReference)(nil)),
		},
		{name: "is released after the idle timeout", entries: []entry{expired}, writes: []string{"delete p-1"}},
		{
			name: "is kept in a rebuilt cluster", spec: servingClaims(), given: withClaims("web/sip"),
			entries: []entry{testMember("p-1", keptForClaim("voip/sip"), objectLost)},
			writes:  []string{"create p-2 free", "create p-1 free with id-p-1"},
		},
		{
			name:    "is kept while it is marked",
			spec:    servingClaims(),
			given:   both(withClaims("web/sip"), releasingAfterAnHour),
			entries: []entry{testMember("p-1", keptForClaim("voip/sip"), onlyMarked)},
			writes:  []string{"create p-2 free"},
		},
		{
			name:    "goes to another once it is marked after the idle timeout",
			spec:    servingClaims(),
			given:   withClaims("web/sip"),
			entries: []entry{testMember("p-1", onlyMarked, tagged(v1alpha1.TagClaim, "voip/sip/expired"))},
			writes:  []string{"create p-1 free with id-p-1"},
		},
		{
			name: "is waited for while the cloud works on it", spec: servingClaims(), given: withClaims("voip/sip"),
			entries: []entry{
				testMember(
					"p-1",
					keptForClaim("voip/sip"),
					objectLost,
					func(e *entry) { e.address.Busy = true },
				),
				testMember("p-2"),
			},
			also: tells(v1alpha1.ReasonMemberPending),
		},
		{
			name: "is not kept if it is lost", spec: servingClaims(), writes: []string{"delete p-1"},
			entries: []entry{testMember("p-1", keptForClaim("voip/sip"), addressLost, func(e *entry) {
				e.ip.Status.State, e.ip.Status.LostAt = v1alpha1.StateLost, &metav1.MicroTime{Time: now}
				e.ip.Status.MissingSince = e.ip.Status.LostAt
			})},
		},
		{
			name: "comes back while it is marked", spec: servingClaims(),
			given:   both(withClaims("voip/sip"), releasingAfterAnHour),
			entries: []entry{testMember("p-1", keptForClaim("voip/sip"), onlyMarked), testMember("p-2")},
			writes:  []string{"create p-1 free with id-p-1"},
		},
		{
			name: "counts towards the cap while it is marked", spec: servingClaims(1),
			given:   both(withClaims("voip/new"), releasingAfterAnHour),
			entries: []entry{testMember("p-1", keptForClaim("voip/sip"), onlyMarked), testMember("p-2")},
			also:    tells(v1alpha1.ReasonNamespaceAtMaximum),
		},
	})
}

func TestWhatAClaimIsTold(t *testing.T) {
	const secret = "198.51.100.7"
	for _, c := range []struct {
		member, told v1alpha1.Reason
		text         string
	}{
		{v1alpha1.ReasonNodeOccupied, v1alpha1.ReasonNodeOccupied, "anti-affinity"},
		{v1alpha1.ReasonQuotaExceeded, v1alpha1.ReasonQuotaExceeded, "ask an administrator"},
		{v1alpha1.ReasonLost, v1alpha1.ReasonLost, "make it again"},
		{v1alpha1.ReasonThrottled, v1alpha1.ReasonMemberPending, "on its way"},
		{v1alpha1.ReasonReserved, v1alpha1.ReasonMemberPending, "on its way"},
	} {
		g, claim, member := NewWithT(t), testClaim("voip/sip"), testMember("p-1", claimedBy("voip/sip")).ip
		member.Status.Conditions = []metav1.Condition{
			problems.Because(c.member, "it is about "+secret).Condition(v1alpha1.ConditionReady, false, 0, now),
		}
		status := ClaimReport{Claim: &claim, Member: &member}.Status("", now)
		g.Expect(status.Conditions).To(ConsistOf(And(
			HaveField("Status", metav1.ConditionFalse), HaveField("Reason", string(c.told)),
			HaveField("Message", And(ContainSubstring(c.text), Not(ContainSubstring(secret)))))))
	}
}

func TestAClaimIsNotReadyForAnEarlierSpec(t *testing.T) {
	g, claim, member := NewWithT(t), testClaim("voip/sip"), testMember("p-1", claimedBy("voip/sip"), followedTo("a")).ip
	member.Status.PublicIPAddress = "ip-p-1"
	member.Status.Conditions = []metav1.Condition{
		problems.Because(v1alpha1.ReasonAssociated, "it is there").Condition(v1alpha1.ConditionReady, true, 0, now),
	}
	report := ClaimReport{Claim: &claim, Member: &member}
	claim.Status = report.Status("server", now)
	g.Expect(claim.Status).To(And(HaveField("PodName", "server"), HaveField("NodeName", "a"),
		HaveField("Conditions", ConsistOf(HaveField("Status", metav1.ConditionTrue)))))

	member.Generation++
	g.Expect(report.Status("server", now)).To(Equal(claim.Status), "after an edit of the pool's template")

	claim.Generation, claim.Spec.PodName = 1, "another"
	g.Expect(report.Status("server", now).Conditions).To(ConsistOf(HaveField("Status", metav1.ConditionFalse)))
}

func TestAClaimShowsItsMembersDNSName(t *testing.T) {
	g, claim, member := NewWithT(t), testClaim("voip/sip"), testMember("p-1", claimedBy("voip/sip")).ip
	report := ClaimReport{Claim: &claim, Member: &member}
	member.Spec.DNSName = "p-1.example.com"
	g.Expect(report.Status("", now).DNSName).To(Equal(member.Spec.DNSName))
	member.Status.Conditions = []metav1.Condition{
		problems.Because(v1alpha1.ReasonDNSNameConflict, "").Condition(v1alpha1.ConditionDNSReady, false, 0, now),
	}
	g.Expect(report.Status("", now).DNSName).To(BeEmpty(), "while another object has that name")
}

func TestAClaimShowsWhetherItCanFailOver(t *testing.T) {
	g, claim, member := NewWithT(t), testClaim("voip/sip"), testMember("p-1", claimedBy("voip/sip")).ip
	shown := func() *metav1.Condition {
		claim.Status = ClaimReport{Claim: &claim, Member: &member}.Status("", now)
		return meta.FindStatusCondition(claim.Status.Conditions, v1alpha1.ConditionFailoverReady)
	}
	claim.Generation, claim.Spec.Failover = 1, &v1alpha1.Failover{Probe: &v1alpha1.Probe{}}
	member.Spec.Failover = claim.Spec.Failover.DeepCopy()
	member.Status.Conditions = []metav1.Condition{
		problems.Because(v1alpha1.ReasonProbeAnswered, "").Condition(v1alpha1.ConditionFailoverReady, true, 0, now),
	}
	forFirstSpec := And(HaveField("Status", metav1.ConditionTrue), HaveField("ObservedGeneration", int64(1)))
	g.Expect(shown()).To(forFirstSpec)

	claim.Generation, claim.Spec.Failover.Probe.TCPSocket = 2, &v1alpha1.TCPSocket{Port: 5060}
	g.Expect(shown()).To(forFirstSpec, "before the member has the new port")
	member.Generation, member.Spec.Failover = 1, claim.Spec.Failover
	g.Expect(shown()).To(forFirstSpec, "before that port has been probed")
	claim.Spec.Failover = nil
	g.Expect(shown()).To(BeNil())
}
