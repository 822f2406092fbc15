package diagnose

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
)

func TestListHasTheIPsThatANodeMayUse(t *testing.T) {
	address := func(name, ip, instance string) v1alpha1.ExternalIP {
		return v1alpha1.ExternalIP{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.LabelPool: "edge"}},
			Status:     v1alpha1.ExternalIPStatus{PublicIPAddress: ip, InstanceID: instance},
		}
	}
	lost, leaving, left := address("edge-3", "192.0.2.3", ""), address("edge-4", "192.0.2.4", "i-4"),
		address("edge-5", "192.0.2.5", "")
	lost.Status.State = v1alpha1.StateLost
	leaving.DeletionTimestamp, left.DeletionTimestamp = &metav1.Time{}, &metav1.Time{}
	ips := []v1alpha1.ExternalIP{
		address("a-watcher", "192.0.2.10", "i-1"), address("edge-1", "192.0.2.10", "i-1"),
		address("edge-2", "192.0.2.9", ""), lost, leaving, left, address("edge-6", "", ""),
		address("sip", "192.0.2.100", "i-2"),
	}
	pools := []v1alpha1.ExternalIPPool{
		{ObjectMeta: metav1.ObjectMeta{Name: "edge"}}, {ObjectMeta: metav1.ObjectMeta{Name: "empty"}},
	}

	g := NewWithT(t)
	for pool, want := range map[string]string{
		"":      "192.0.2.4/32\n192.0.2.9/32\n192.0.2.10/32\n192.0.2.100/32\n",
		"edge":  "192.0.2.4/32\n192.0.2.9/32\n192.0.2.10/32\n",
		"empty": "",
	} {
		list, err := listOf(ips, pools, pool)
		g.Expect(err).NotTo(HaveOccurred())
		var text strings.Builder
		g.Expect(list.PrintCIDRs(&text)).To(Succeed())
		g.Expect(text.String()).To(Equal(want))
	}
	g.Expect(listOf(ips, pools, "")).To(HaveField("Addresses", Not(ContainElement(HaveField("Name", "a-watcher")))))
	g.Expect(listOf(ips, pools, "edge")).To(HaveField("Warnings", HaveExactElements(
		ContainSubstring("edge-3 is left out: it is Lost"), ContainSubstring("edge-5 is left out"),
		ContainSubstring("edge-6 is left out"), ContainSubstring("its IPs may change"))))
	g.Expect(listOf(ips, pools, "egde")).Error().To(MatchError(`there is no pool "egde"; the pools are: edge, empty`))
}

func TestListWarnsOfAPoolWhoseIPsMayChange(t *testing.T) {
	type spec = v1alpha1.ExternalIPPoolSpec
	two, three := new(int32(2)), new(int32(3))
	retain := v1alpha1.MemberTemplate{Spec: v1alpha1.AddressSpec{ReclaimPolicy: v1alpha1.ReclaimRetain}}
	for name, test := range map[string]struct {
		spec    spec
		changes bool
	}{
		"no maximum":        {spec{Template: retain}, true},
		"below its maximum": {spec{Template: retain, MaxAddresses: three}, true},
		"full, shrinking":   {spec{MaxAddresses: two}, true},
		"full, all spares":  {spec{MaxAddresses: two, SpareAddresses: 2}, false},
		"full, retained":    {spec{Template: retain, MaxAddresses: two}, false},
		"closed":            {spec{Existing: &v1alpha1.ExistingAddresses{}}, false},
	} {
		pool := v1alpha1.ExternalIPPool{Spec: test.spec, Status: v1alpha1.ExternalIPPoolStatus{Total: 2}}
		NewWithT(t).Expect(changesByItself(&pool)).To(Equal(test.changes), name)
	}
}
