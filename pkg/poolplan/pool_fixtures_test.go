package poolplan

import (
	"cmp"
	"maps"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/facts"
	"externalip.dev/operator/pkg/problems"
	"externalip.dev/operator/pkg/provider"
)

type poolSpec = v1alpha1.ExternalIPPoolSpec

// entry is an ExternalIP and its address. One without a name or without an id does not exist.
type entry struct {
	ip      v1alpha1.ExternalIP
	address provider.Address
}

func changed(e entry, changes []func(*entry)) entry {
	for _, change := range changes {
		change(&e)
	}
	return e
}

// blankMember returns a member of pool p that has no address yet.
func blankMember(name string, changes ...func(*entry)) entry {
	return changed(entry{ip: v1alpha1.ExternalIP{ObjectMeta: metav1.ObjectMeta{
		Name:        name,
		Labels:      map[string]string{v1alpha1.LabelPool: "p"},
		Annotations: map[string]string{v1alpha1.AnnotationFreeSince: ago(time.Minute).Format(time.RFC3339Nano)},
	}}}, changes)
}

// testMember returns a member that has been free for a minute, with the allocated address id-<name>.
func testMember(name string, changes ...func(*entry)) entry {
	e := blankMember(name)
	e.address = provider.Address{ID: "id-" + name, IP: "ip-" + name, Tags: map[string]string{
		v1alpha1.TagCluster: "blue", v1alpha1.TagName: name, v1alpha1.TagPool: "p", v1alpha1.TagOrigin: "allocated",
	}}
	e.ip.Annotations[v1alpha1.AnnotationAddressID] = e.address.ID
	e.ip.Status = v1alpha1.ExternalIPStatus{
		AddressID: e.address.ID, Origin: v1alpha1.OriginAllocated, ReclaimPolicy: v1alpha1.ReclaimDelete,
		Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReserved, Status: metav1.ConditionTrue}},
	}
	return changed(e, changes)
}

// edgeAddress returns an address with the tag use=edge and no object.
func edgeAddress(id string, changes ...func(*entry)) entry {
	address := provider.Address{ID: id, IP: "ip-" + id, Tags: map[string]string{"use": "edge"}}
	return changed(entry{address: address}, changes)
}

func edgeTags() *v1alpha1.ExistingAddresses {
	return &v1alpha1.ExistingAddresses{Tags: map[string]string{"use": "edge"}}
}

func assignedTo(node string) func(*entry) {
	return func(e *entry) {
		e.ip.Spec.NodeName = node
		delete(e.ip.Annotations, v1alpha1.AnnotationFreeSince)
	}
}

// attachedTo binds the address without the operator's knowledge.
func attachedTo(node string) func(*entry) {
	return func(e *entry) { e.address.Association.InstanceID = "i-" + node }
}

func boundTo(node string) func(*entry) {
	return func(e *entry) {
		assignedTo(node)(e)
		attachedTo(node)(e)
		e.ip.Status.NodeName, e.ip.Status.InstanceID = node, "i-"+node
		e.ip.Status.Binding = &v1alpha1.Binding{
			NodeName: node, InstanceID: "i-" + node, Since: &metav1.MicroTime{Time: ago(time.Hour)},
		}
	}
}

func freeFor(d time.Duration) func(*entry) {
	return func(e *entry) { e.ip.Annotations[v1alpha1.AnnotationFreeSince] = ago(d).Format(time.RFC3339Nano) }
}

func tagged(key, value string) func(*entry) {
	return func(e *entry) { e.address.Tags[key] = value }
}

func blocked(e *entry) { e.ip.Status.Blocked = true }

// failing is for a member that cannot go on.
func failing(reason v1alpha1.Reason) func(*entry) {
	return func(e *entry) {
		notReady(reason)(e)
		blocked(e)
	}
}

// notReady sets Ready, and Reserved too if there is no address.
func notReady(reason v1alpha1.Reason) func(*entry) {
	return func(e *entry) {
		problem := problems.Because(reason, "the cause").WithRemedy("the remedy")
		status := &e.ip.Status
		status.Remedy = problem.Remedy()
		status.Conditions = append(status.Conditions, problem.Condition(v1alpha1.ConditionReady, false, 0, now))
		if e.address.ID == "" {
			status.Conditions = append(status.Conditions, problem.Condition(v1alpha1.ConditionReserved, false, 0, now))
		}
	}
}

func adopted(e *entry) {
	maps.Copy(e.address.Tags, map[string]string{"use": "edge", v1alpha1.TagOrigin: "adopted"})
	e.ip.Spec.Existing = &v1alpha1.ExistingAddress{Address: v1alpha1.AddressRef(e.address.ID)}
	e.ip.Status.Origin, e.ip.Status.ReclaimPolicy = v1alpha1.OriginAdopted, v1alpha1.ReclaimRetain
}

func retained(e *entry)    { e.ip.Spec.ReclaimPolicy = v1alpha1.ReclaimRetain }
func paused(e *entry)      { e.ip.Spec.Paused = true }
func deleting(e *entry)    { e.ip.DeletionTimestamp = &metav1.Time{Time: ago(time.Minute)} }
func objectLost(e *entry)  { e.ip = v1alpha1.ExternalIP{} }
func addressLost(e *entry) { e.address = provider.Address{} }

func usersOwn(e *entry) {
	e.ip.Labels = nil
	delete(e.address.Tags, v1alpha1.TagPool)
}

type reasons = map[string]v1alpha1.Reason

type poolCase struct {
	name    string
	spec    poolSpec
	nodes   []facts.Node
	entries []entry
	// others are older pools.
	others []v1alpha1.ExternalIPPool
	// given makes any other change to the input.
	given func(*Input)

	writes        []string
	waiting       reasons
	faults, notes []v1alpha1.Reason
	// also must match the whole plan.
	also types.GomegaMatcher
}

func (c poolCase) input() Input {
	pool := &v1alpha1.ExternalIPPool{Spec: c.spec}
	pool.Name, pool.CreationTimestamp = "p", metav1.NewTime(ago(time.Hour))
	in := Input{Now: now, ClusterID: "blue", Pool: pool, Nodes: c.nodes}
	for _, e := range c.entries {
		if e.ip.Name != "" {
			in.IPs = append(in.IPs, e.ip)
		}
		if e.address.ID != "" {
			in.Addresses = append(in.Addresses, e.address)
		}
	}
	if c.given != nil {
		c.given(&in)
	}
	in.Demand = NewDemand(append(c.others, *pool))
	return in
}

// describe words a write as "delete p-1", "create p-1 on a", "update p-1 free" or "create p-1 free with id".
func describe(write Write) string {
	if write.New == nil {
		return "delete " + write.Old.Name
	}
	place := " free"
	if write.New.Spec.NodeName != "" {
		place = " on " + write.New.Spec.NodeName
	}
	switch {
	case write.Old != nil:
		return "update " + write.New.Name + place
	case write.New.AddressRef() != "":
		return "create " + write.New.Name + place + " with " + string(write.New.AddressRef())
	}
	return "create " + write.New.Name + place
}

func reasonsOf(all []problems.Problem) (found []v1alpha1.Reason) {
	for _, problem := range all {
		found = append(found, problem.Reason)
	}
	return found
}

func runPool(t *testing.T, cases []poolCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			g, plan := NewWithT(t), Make(c.input())
			var (
				writes  []string
				waiting reasons
			)
			for _, write := range plan.Writes {
				writes = append(writes, describe(write))
			}
			for _, wait := range plan.Waiting {
				if waiting == nil {
					waiting = reasons{}
				}
				waiting[wait.Node] = wait.Reason
			}
			g.Expect(writes).To(Equal(c.writes), "writes")
			g.Expect(waiting).To(Equal(c.waiting), "waiting")
			g.Expect(reasonsOf(plan.Faults)).To(Equal(c.faults), "faults")
			g.Expect(reasonsOf(plan.Notes)).To(Equal(c.notes), "notes")
			g.Expect(plan).To(cmp.Or(c.also, And()))
		})
	}
}

// writesField matches a plan whose one write gives a field of the member this value.
func writesField(field string, value any) types.GomegaMatcher {
	return HaveField("Writes", ConsistOf(HaveField("New."+field, value)))
}

func rechecksIn(d time.Duration) types.GomegaMatcher {
	return HaveField("Recheck", BeTemporally("==", now.Add(d)))
}

func deletingPool(in *Input) { in.Pool.DeletionTimestamp = &metav1.Time{Time: now} }

func selectingRole(role string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"role": role}}
}

func allocationHangs(e *entry) {
	failing(v1alpha1.ReasonOverdue)(e)
	e.ip.Status.Attempt = &v1alpha1.Attempt{ID: "attempt-1", SentAt: &metav1.MicroTime{Time: ago(time.Hour)}}
	e.ip.Status.Wait = &v1alpha1.Wait{For: v1alpha1.WaitAllocation, Overdue: true}
}
