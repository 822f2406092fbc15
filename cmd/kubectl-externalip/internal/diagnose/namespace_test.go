package diagnose

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
)

func TestWhySaysThatAWorkingClaimCannotFailOver(t *testing.T) {
	claim := v1alpha1.ExternalIPClaim{ObjectMeta: metav1.ObjectMeta{Name: "sip"}}
	claim.Status.Conditions = []metav1.Condition{
		{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: "Associated"},
		{Type: v1alpha1.ConditionFailoverReady, Reason: "ProbePortNotDeclared", Message: "give the pod that hostPort"},
	}
	namespace := Namespace{claims: []v1alpha1.ExternalIPClaim{claim}}
	NewWithT(t).Expect(namespace.WhyClaim("sip")).To(And(
		HaveField("Reason", v1alpha1.ReasonProbePortNotDeclared), HaveField("Advice", ContainSubstring("hostPort"))))
}
