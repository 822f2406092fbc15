package pool

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/pkg/poolplan"
)

func TestWritesThatAStaleCacheCouldCauseAreRecognised(t *testing.T) {
	on := func(node string) *v1alpha1.ExternalIP {
		return &v1alpha1.ExternalIP{Spec: v1alpha1.ExternalIPSpec{NodeName: node}}
	}
	serving := func(uid types.UID) *v1alpha1.ExternalIP {
		member := on("")
		member.Name, member.Labels = "media-1", map[string]string{v1alpha1.LabelPool: "media"}
		member.Spec.ClaimRef = &v1alpha1.ClaimReference{Namespace: "voip", Name: "sip", UID: uid}
		return member
	}
	for name, test := range map[string]struct {
		old, new    *v1alpha1.ExternalIP
		node, claim bool
	}{
		"created":                    {new: on("a")},
		"given a node":               {old: on(""), new: on("a")},
		"kept on its node":           {old: on("a"), new: on("a")},
		"freed":                      {old: on("a"), new: on(""), node: true},
		"handed over":                {old: on("a"), new: on("b"), node: true},
		"deleted while on a node":    {old: on("a"), node: true},
		"deleted while free":         {old: on("")},
		"kept by its claim":          {old: serving("1"), new: serving("1")},
		"freed from its claim":       {old: serving("1"), new: serving(""), claim: true},
		"passed to a newer claim":    {old: serving("1"), new: serving("2"), claim: true},
		"deleted while claimed":      {old: serving("1"), claim: true},
		"deleted after its claim is": {old: serving("")},
	} {
		t.Run(name, func(t *testing.T) {
			g, write := NewWithT(t), poolplan.Write{Old: test.old, New: test.new}
			g.Expect(leavesNode(write)).To(Equal(test.node))
			g.Expect(leavesClaim(write)).To(Equal(test.claim))
		})
	}
}
