package tencent_test

import (
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/pkg/provider/tencent"
)

func describesInstances(call cloudmodel.Call) bool { return call.Action == "DescribeInstances" }

func TestOnlyInstancesThatMayRunAreReturned(t *testing.T) {
	g, cloud, tested := start(t)
	pending := cloud.Launch(func(instance *cloudmodel.Instance) { instance.Pending = true })
	terminating := cloud.Launch(func(instance *cloudmodel.Instance) { instance.Terminating = true })
	g.Expect(tested.Instances(t.Context(), []string{pending, terminating, "ins-odd"})).To(ConsistOf(
		provider.Instance{ID: pending}, provider.Instance{ID: "ins-odd", Unverified: true}))
}

func TestBothReadsOfAnInstanceRunAtOnce(t *testing.T) {
	g, cloud, tested := start(t)
	meet := make(chan struct{})
	cloud.Intercept(func(cloudmodel.Call) cloudmodel.Fault {
		select {
		case meet <- struct{}{}:
		case <-meet:
		case <-time.After(provider.CallTimeout / 2):
			t.Error("one read waited for the other")
		}
		return cloudmodel.Fault{}
	})
	g.Expect(tested.Instances(t.Context(), []string{cloud.Launch()})).To(HaveLen(1))
}

func TestOnlyARefusalOfDescribeInstancesIsRemembered(t *testing.T) {
	for _, c := range []struct {
		fault      error
		remembered bool
	}{
		{cloudmodel.ErrDenied, true},
		{cloudmodel.Refuse("InvalidAction", "No such action."), true},
		{cloudmodel.ErrInternal, false},
	} {
		g, cloud, tested := start(t)
		var failed atomic.Bool
		cloud.Intercept(func(call cloudmodel.Call) cloudmodel.Fault {
			if describesInstances(call) && !failed.Swap(true) {
				return cloudmodel.Fault{Err: c.fault}
			}
			return cloudmodel.Fault{}
		})
		gone, unverified := []string{"ins-0000dead"}, ConsistOf(HaveField("Unverified", true))
		g.Expect(tested.Instances(t.Context(), gone)).To(unverified)
		if c.remembered {
			g.Expect(tested.Instances(t.Context(), gone)).To(unverified)
			g.Expect(cloud.Calls(describesInstances)).To(HaveLen(1))
			tencent.EndVerifyBackoff(tested)
		}
		g.Expect(tested.Instances(t.Context(), gone)).To(BeEmpty())
	}
}

func TestCheckNamesTheOptionalPermission(t *testing.T) {
	g, cloud, tested := start(t)
	cloud.Tencent.DeniesDescribeInstances = true
	findings := tested.Check(t.Context(), provider.CheckRequest{ClusterID: "blue"})
	g.Expect(findings).To(ContainElement(And(
		HaveField("Subject", ContainSubstring("cvm:DescribeInstances")),
		HaveField("Verdict", provider.Warning),
		HaveField("Detail", ContainSubstring("without it")))))
	g.Expect(findings).NotTo(ContainElement(HaveField("Verdict", provider.Failed)))
}
