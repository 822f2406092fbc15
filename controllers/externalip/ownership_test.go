package externalip

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/internal/memorycluster"
)

func naming(address cloudmodel.Address, node string) spec {
	return spec{NodeName: node, Existing: &v1alpha1.ExistingAddress{Address: v1alpha1.AddressRef(address.IP)}}
}

func TestARenameKeepsTheIP(t *testing.T) {
	for node, unbindings := range map[string]int{"a": 0, "b": 1} {
		onEachCloud(t, func(m *model) {
			address := m.bound(spec{NodeName: "a"})
			m.addNode("b")
			m.addIP("renamed", naming(address, node))
			m.run(time.Second)
			m.Expect(ready(m.ip("renamed")).Message).To(ContainSubstring("delete sip"))
			m.deleteIP("sip")
			m.run(5 * time.Second)
			m.expect("renamed", node, v1alpha1.ReasonAssociated)
			m.Expect(m.ips()).To(ConsistOf(HaveField("Status.PublicIPAddress", address.IP)))
			m.Expect(m.calls(cloudmodel.OpDisassociate)).To(Equal(unbindings))
		})
	}
}

// The API server refuses both edits, but not under the CRDs of release 0.1.
func TestObservingNeverChangesAnObjectsIP(t *testing.T) {
	withModel(t, oneCall, func(m *model) {
		own, other := m.bound(spec{NodeName: "a"}), m.account.Create(nil)
		observe := func(address cloudmodel.Address) func(*v1alpha1.ExternalIP) {
			return func(ip *v1alpha1.ExternalIP) {
				ip.Spec.Existing = naming(address, "").Existing
				ip.Spec.Existing.ObserveOnly = true
			}
		}
		m.edit("sip", observe(other))
		m.run(time.Minute)
		m.expect("sip", "a", v1alpha1.ReasonInvalidSpec)
		m.Expect(m.ip("sip")).To(And(HaveField("Status.PublicIPAddress", own.IP), HaveField("Finalizers", HaveLen(1))))

		m.addIP("observer", spec{})
		m.edit("observer", observe(other))
		m.run(time.Minute)
		m.edit("observer", func(ip *v1alpha1.ExternalIP) { ip.Spec.Existing = nil })
		m.run(time.Minute)
		m.expect("observer", "", v1alpha1.ReasonInvalidSpec)
		m.Expect(m.ip("observer").Annotations).To(BeEmpty())
		m.deleteIP("observer")
		m.Expect(m.ip("observer")).To(BeNil())
		m.Expect(m.writes()).To(Equal(2))
	})
}

func TestAReplacedObjectStaysLost(t *testing.T) {
	withModel(t, oneCall, func(m *model) {
		m.account.Destroy(m.bound(spec{NodeName: "a"}).ID)
		m.run(3 * time.Minute)
		m.edit("sip", func(ip *v1alpha1.ExternalIP) { ip.Annotations, ip.Finalizers = nil, nil })
		m.run(3 * time.Minute)
		m.expect("sip", "", v1alpha1.ReasonLost)
		m.Expect(m.account.Addresses()).To(BeEmpty())
	})
}

func TestAnAdoptedAddressThatLosesOurTagsIsAdoptedAgain(t *testing.T) {
	onEachCloud(t, func(m *model) {
		address := m.bound(naming(m.account.Create(nil), "a"))
		m.account.Edit(address.ID, func(a *cloudmodel.Address) { clear(a.Tags) })
		m.run(time.Minute)
		m.Expect(m.account.Address(address.ID)).To(Equal(address))
		m.addNode("b")
		m.moveTo("sip", "b")
		m.run(time.Second)
		m.expect("sip", "b", v1alpha1.ReasonAssociated)
	})
}

func TestACopyOfTheClusterReleasesNothing(t *testing.T) {
	for name, wayOut := range map[string]func(*model, cloudmodel.Address) (left int){
		"unbinding": func(m *model, inUse cloudmodel.Address) int {
			m.account.Detach(inUse.ID)
			return 1
		},
		"removing the tag": func(m *model, inUse cloudmodel.Address) int {
			m.account.Edit(inUse.ID, func(a *cloudmodel.Address) { delete(a.Tags, v1alpha1.TagCluster) })
			return 1
		},
		"Retain": func(m *model, _ cloudmodel.Address) int {
			m.edit("free", func(ip *v1alpha1.ExternalIP) { ip.Spec.ReclaimPolicy = v1alpha1.ReclaimRetain })
			return 2
		},
	} {
		t.Run(name, func(t *testing.T) {
			withModel(t, oneCall, func(m *model) {
				ofTheOriginal := func(name string) cloudmodel.Address {
					m.addIP(name, spec{})
					return m.account.Create(map[string]string{
						v1alpha1.TagCluster: clusterID, v1alpha1.TagName: name,
						v1alpha1.TagOrigin: "allocated", v1alpha1.TagReclaim: "Delete",
					})
				}
				inUse := ofTheOriginal("in-use")
				ofTheOriginal("free")
				m.account.Attach(inUse.ID, m.account.Launch())
				m.restart()
				m.run(time.Minute)
				m.deleteIP("free")
				m.run(time.Hour)
				m.expect("free", "", v1alpha1.ReasonClusterIDShared)
				m.Expect(ready(m.ip("free")).Message).To(ContainSubstring(inUse.IP))

				left := wayOut(m, inUse)
				m.run(2 * time.Minute)
				m.Expect(m.ip("free")).To(BeNil())
				m.Expect(m.account.Addresses()).To(HaveLen(left))
			})
		})
	}
}

// restoreElsewhere replaces the cluster with one that has other nodes, and copies of the ExternalIPs with their status.
func (m *model) restoreElsewhere(edit func(*v1alpha1.ExternalIP)) {
	backup := m.ips()
	var err error
	m.cluster, err = memorycluster.New(clock.RealClock{}, m.cloud("").InstanceID)
	m.Expect(err).NotTo(HaveOccurred())
	m.restart()
	m.addNode("elsewhere")
	for _, ip := range backup {
		edit(&ip)
		m.must(m.cluster.Create(m.ctx, &ip))
	}
}

func TestACopyThatIsRestoredWithItsStatusTakesAndReleasesNothing(t *testing.T) {
	for _, paused := range []bool{false, true} {
		onEachCloud(t, func(m *model) {
			m.bound(floating)
			m.addIP("free", spec{})
			m.run(time.Minute)
			original := m.account.Addresses()
			m.restoreElsewhere(func(ip *v1alpha1.ExternalIP) { ip.Spec.Paused = paused && ip.Name == "sip" })
			m.run(5 * time.Minute)
			m.deleteIP("free")
			m.run(5 * time.Minute)
			m.expect("free", "", v1alpha1.ReasonClusterIDShared)
			m.edit("sip", func(ip *v1alpha1.ExternalIP) { ip.Spec.Paused = false })
			m.run(time.Minute)
			m.expect("sip", "", v1alpha1.ReasonAssociatedElsewhere)
			m.Expect(m.ip("sip").Status.History).To(ContainElement(HaveField("NodeName", "a")))
			m.deleteIP("sip")
			m.run(5 * time.Minute)
			m.Expect(m.account.Addresses()).To(Equal(original))
		})
	}
}

func TestARestoredObjectGoesOnOnceItsOldInstanceHasEnded(t *testing.T) {
	onEachCloud(t, func(m *model) {
		address := m.bound(floating)
		m.account.Terminate(address.Instance)
		m.restoreElsewhere(func(*v1alpha1.ExternalIP) {})
		m.run(5 * time.Second)
		m.expect("sip", "elsewhere", v1alpha1.ReasonAssociated)
		m.Expect(m.ip("sip").Status.PublicIPAddress).To(Equal(address.IP))
	})
}

func TestAnAddressThatWasMovedByHandIsNoSignOfACopy(t *testing.T) {
	withModel(t, oneCall, func(m *model) {
		m.account.Attach(m.bound(spec{NodeName: "a"}).ID, m.account.Launch())
		m.addIP("free", spec{})
		m.run(time.Minute)
		m.deleteIP("free")
		m.run(time.Second)
		m.Expect(m.account.Addresses()).To(HaveLen(1))
	})
}

func TestACopyOfTheClusterLeavesTheTagsOfWhatTheOriginalAdopted(t *testing.T) {
	withModel(t, oneCall, func(m *model) {
		create := func(name string, origin v1alpha1.Origin, policy v1alpha1.ReclaimPolicy) cloudmodel.Address {
			return m.account.Create(map[string]string{
				v1alpha1.TagCluster: clusterID, v1alpha1.TagName: name,
				v1alpha1.TagOrigin: string(origin), v1alpha1.TagReclaim: string(policy),
			})
		}
		inUse := create("in-use", v1alpha1.OriginAdopted, v1alpha1.ReclaimRetain)
		create("free", v1alpha1.OriginAllocated, v1alpha1.ReclaimDelete)
		m.account.Attach(inUse.ID, m.account.Launch())
		m.addIP("in-use", naming(inUse, ""))
		m.addIP("free", spec{})
		m.restart()
		m.run(time.Minute)
		m.deleteIP("free")
		m.deleteIP("in-use")
		m.run(5 * time.Minute)
		m.Expect(m.account.Addresses()).To(HaveLen(2))
		m.Expect(m.account.Address(inUse.ID).Tags).To(Equal(inUse.Tags))
	})
}

func TestAnObserverDoesNotKeepOurTagsOnAnAdoptedAddress(t *testing.T) {
	withModel(t, oneCall, func(m *model) {
		address := m.account.Create(nil)
		observing := naming(address, "")
		observing.Existing.ObserveOnly = true
		m.addIP("owner", naming(address, ""))
		m.addIP("observer", observing)
		m.run(time.Minute)
		m.deleteIP("owner")
		m.run(time.Minute)
		m.Expect(m.ip("owner")).To(BeNil())
		m.Expect(m.account.Address(address.ID).Tags).To(BeEmpty())
	})
}

func TestARestoredAddressFollowsItsPodToAnotherNode(t *testing.T) {
	onEachCloud(t, func(m *model) {
		m.addNode("a")
		m.addNode("b")
		m.must(m.cluster.Delete(m.ctx, m.followAPodOn("sip", "a")))
		backup := m.ip("sip")
		m.edit("sip", func(ip *v1alpha1.ExternalIP) { ip.Finalizers = nil })
		m.deleteIP("sip")
		m.must(m.cluster.Create(m.ctx, &v1alpha1.ExternalIP{
			ObjectMeta: metav1.ObjectMeta{Name: "sip", Annotations: backup.Annotations}, Spec: backup.Spec,
		}))
		m.restart()
		m.run(time.Minute)
		m.expect("sip", "a", v1alpha1.ReasonNoEligiblePod)
		m.startPodOf("sip", "b")
		m.Expect(m.ip("sip").AddressID()).To(Equal(backup.AddressID()))
	})
}
