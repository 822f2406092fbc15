package e2e

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

const (
	currentVersion = "0.3.0"
	poolsCRD       = "externalippools.externalip.dev"
)

func crdVersions() []string {
	return strings.Fields(run("kubectl", "get", "crds", "-o",
		`jsonpath={.items[*].metadata.annotations.externalip\.dev/version}`))
}

// alterPoolsCRD makes it that of another version, whose pools have no idleTimeout.
func alterPoolsCRD(version string) {
	run("kubectl", "patch", "crd", poolsCRD, "--type=json", `-p=[
		{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/idleTimeout"},
		{"op": "add", "path": "/metadata/annotations/externalip.dev~1version", "value": "`+version+`"}]`)
}

var _ = It("The operator applies its CRDs over older ones only, and with them a pool's new field", func() {
	begin(sim.AWS, cluster.StartEmpty)
	helmInstall("install", "--set", "region="+w.Cloud.Style.Region)
	upgrade := func(values string) { helmInstall("upgrade", "--reuse-values", "--set", values) }
	mayApply := func(name string) bool {
		_, err := w.Run(w.Ctx, "", "kubectl", "auth", "can-i", "patch", "crd/"+name, "--all-namespaces",
			"--as=system:serviceaccount:"+namespace+":"+release)
		return err == nil
	}
	Expect([]bool{mayApply(poolsCRD), mayApply("others.example.com")}).To(Equal([]bool{true, false}))

	By("refusing to start on an older CRD that it may not apply")
	alterPoolsCRD("0.2.0")
	upgrade("manageCRDs=false,pools.default.idleTimeout=1h,pools.default.spareAddresses=1")
	Expect(mayApply(poolsCRD)).To(BeFalse())
	refusing := spawnOperator("operator", "--manage-crds=false")
	Eventually(refusing.Exited).WithTimeout(world.Patience).Should(BeClosed())
	Expect(refusing.ProcessState.ExitCode()).To(Equal(1))
	Expect(refusing.Log()).To(And(ContainSubstring(poolsCRD), ContainSubstring("helm show crds CHART | kubectl apply")))

	By("applying that CRD, a missing one, and the field")
	run("kubectl", "delete", "crd", "externalipfirewalls.externalip.dev")
	run("kubectl", "patch", "extippool", "default", "--type=merge", "-p", `{"spec":{"maxAddresses":3}}`)
	upgrade("manageCRDs=true")
	operator := startInstalled()
	Expect(crdVersions()).To(ConsistOf(currentVersion, currentVersion, currentVersion, currentVersion))
	expectWholeSpec := func(g Gomega) {
		pool := w.Pool("default")
		g.Expect(pool.Spec).To(Equal(v1alpha1.ExternalIPPoolSpec{
			IdleTimeout: seconds(3600), SpareAddresses: 1, MaxAddresses: new(int32(3)),
		}))
		g.Expect(pool.Annotations).NotTo(HaveKey(v1alpha1.AnnotationPendingSpec))
	}
	expectWholeSpec(Default)

	By("leaving the field to Helm, also after a rollback to the upgrade that had to leave it out")
	upgrade("pools.default.idleTimeout=2h")
	Expect(w.Pool("default").Spec.IdleTimeout).To(Equal(seconds(7200)))
	run("helm", "rollback", release, "--namespace", namespace)
	w.Await(expectWholeSpec)
	helmInstall("upgrade", "--reset-values", "--set", "region="+w.Cloud.Style.Region)
	Expect(w.Pool("default").Spec).To(Equal(v1alpha1.ExternalIPPoolSpec{MaxAddresses: new(int32(3))}))
	operator.stop()

	By("leaving a newer version's alone")
	alterPoolsCRD("0.10.0")
	startInstalled().stop()
	Expect(crdVersions()).To(ContainElement("0.10.0"))
})
