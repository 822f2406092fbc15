package wanted

import (
	"maps"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/ownership"
	"externalip.dev/operator/pkg/provider"
)

type (
	ip   = v1alpha1.ExternalIP
	pool = v1alpha1.ExternalIPPool
)

func edge1(marked bool) provider.Address {
	owner := ownership.Owner{Cluster: "blue", Name: "edge-1", Pool: "edge", Reclaim: v1alpha1.ReclaimDelete}
	tags := owner.Change(nil).Set
	if marked {
		maps.Copy(tags, ownership.NewMark(time.Now(), time.Hour).Tags())
	}
	return provider.Address{ID: "a-1", IP: "198.18.0.1", Name: "office", Tags: tags}
}

func named(name string, edits ...func(*ip)) ip {
	object := ip{ObjectMeta: metav1.ObjectMeta{Name: name}}
	for _, edit := range edits {
		edit(&object)
	}
	return object
}

func having(id string) func(*ip) { return func(object *ip) { object.Status.AddressID = id } }

func adopting(ref v1alpha1.AddressRef) func(*ip) {
	return func(object *ip) { object.Spec.Existing = &v1alpha1.ExistingAddress{Address: ref} }
}

func requesting(address v1alpha1.IPv4Address) func(*ip) {
	return func(object *ip) { object.Spec.AWS = &v1alpha1.AWSOptions{Address: address} }
}

func deleted(object *ip) { object.DeletionTimestamp = new(metav1.Now()) }

func TestWhichExternalIPKeepsAnAddress(t *testing.T) {
	promised := func(object *ip) { object.Status.Attempt = &v1alpha1.Attempt{AddressID: "a-1"} }
	paused := func(object *ip) { object.Spec.Paused = true }
	names := Keeper{Why: "ExternalIP x names it"}
	for name, row := range map[string]struct {
		ips    []ip
		keeper Keeper
		naming int
	}{
		"none":              {},
		"unrelated":         {ips: []ip{named("x"), named("y", having("a-2"))}},
		"has it":            {[]ip{named("x", having("a-1"))}, Keeper{Why: "ExternalIP x has it", InUse: true}, 0},
		"adopts by IP":      {[]ip{named("x", adopting("198.18.0.1"))}, names, 1},
		"adopts by name":    {[]ip{named("x", adopting("office"))}, names, 1},
		"requests the IP":   {[]ip{named("x", requesting("198.18.0.1"))}, names, 1},
		"once requested it": {ips: []ip{named("x", requesting("198.18.0.1"), having("a-2"))}},
		"is promised it":    {[]ip{named("x", promised)}, names, 0},
		"has and names it": {
			[]ip{named("x", having("a-1"), adopting("198.18.0.1"))}, Keeper{Why: "ExternalIP x has it", InUse: true}, 1,
		},
		"is being deleted": {
			[]ip{named("x", having("a-1"), deleted)}, Keeper{Why: "ExternalIP x has it", Leaving: true}, 0,
		},
		"passes it on": {[]ip{named("old", having("a-1"), deleted), named("x", adopting("198.18.0.1"))}, names, 1},

		"its name, undecided":      {ips: []ip{named("edge-1")}, keeper: Keeper{Why: "ExternalIP edge-1 may take it"}},
		"its name, another IP":     {ips: []ip{named("edge-1", requesting("198.18.0.2"))}},
		"its name, another chosen": {ips: []ip{named("edge-1", having("a-2"))}},
		"its name, paused": {
			ips: []ip{named("edge-1", having("a-2"), paused)}, keeper: Keeper{Why: "ExternalIP edge-1 may take it"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, index := NewWithT(t), NewIndex(row.ips, nil)
			g.Expect(index.KeeperOf(edge1(false))).To(Equal(row.keeper))
			g.Expect(index.KeeperOf(edge1(true))).To(Equal(row.keeper))
			g.Expect(index.Naming(edge1(false))).To(HaveLen(row.naming))
		})
	}
}

func TestWhichPoolKeepsAnAddress(t *testing.T) {
	type spec = v1alpha1.ExternalIPPoolSpec
	listing := spec{Existing: &v1alpha1.ExistingAddresses{Addresses: []v1alpha1.AddressRef{"198.18.0.1"}}}
	var retaining spec
	retaining.Template.Spec.ReclaimPolicy = v1alpha1.ReclaimRetain
	const rebuilds = "pool edge makes its member again"
	for name, row := range map[string]struct {
		pool             string
		spec             spec
		unmarked, marked string
	}{
		"another":            {pool: "other", spec: spec{Paused: true}},
		"another lists it":   {"other", listing, "pool other lists it", "pool other lists it"},
		"its own":            {"edge", spec{}, rebuilds, ""},
		"its own lists it":   {"edge", listing, "pool edge lists it", ""},
		"its own is paused":  {"edge", spec{Paused: true}, rebuilds, "its pool edge is paused"},
		"its own retains it": {"edge", retaining, rebuilds, "its pool edge has the reclaim policy Retain"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			index := NewIndex(nil, []pool{{ObjectMeta: metav1.ObjectMeta{Name: row.pool}, Spec: row.spec}})
			g.Expect(index.KeeperOf(edge1(false)).Why).To(Equal(row.unmarked))
			g.Expect(index.KeeperOf(edge1(true)).Why).To(Equal(row.marked))
		})
	}
}
