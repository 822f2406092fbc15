package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/pkg/provider"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/sim/iam"
)

func execute(t *testing.T, args ...string) (string, error) {
	sim.Isolate()
	var output strings.Builder
	command := newCommand()
	command.SetArgs(args)
	command.SetOut(&output)
	err := command.ExecuteContext(t.Context())
	return output.String(), err
}

func TestABadFlagGivesOneLineThatNamesIt(t *testing.T) {
	g := NewWithT(t)
	for _, flag := range []string{
		"--provider=", "--provider=AWS", "--region=EU West", "--cluster-id=a b",
		"--cloud-endpoint=localhost:80", "--cloud-endpoint=http://u:p@127.0.0.1",
		"--default-tags=novalue", "--default-tags=externalip.dev/name=x", "--default-tags=aws:x=y",
		"--resync-period=1d", "--resync-period=0s",
		"--release-after=-1h", "--release-after=7d",
		"--orphan-policy=Delete", "--orphan-grace=-1m", "--taint-keys=", "--taint-keys=a:NoSchedule",
		"--watch-filter=a b", "--namespace=A",
		"--rate-limits=describe=1/1", "--rate-limits=read=5", "--rate-limits=read=1/NaN",
		"--dns-resolver=127.0.0.1", "--kube-proxy-mode=IPVS", "--unknown",
	} {
		output, err := execute(t, "--provider=aws", "--region=eu-west-1", "--cluster-id=blue", flag)
		name, _, _ := strings.Cut(flag, "=")
		g.Expect(err).To(MatchError(And(ContainSubstring(name), Not(ContainSubstring("\n")))), flag)
		g.Expect(output).To(BeEmpty())
	}
}

func TestPairsKeepTheirText(t *testing.T) {
	g := NewWithT(t)
	var parsed pairs
	g.Expect(parsed.Set(`a=1,"b=x, y=z"`)).To(Succeed())
	g.Expect(parsed.Set(`"c=""quoted"""`)).To(Succeed())
	g.Expect(parsed).To(Equal(pairs{"a": "1", "b": "x, y=z", "c": `"quoted"`}))
}

func TestCheckNamesWhatIsMissingAndChangesNothing(t *testing.T) {
	for _, name := range sim.Simulated {
		g := NewWithT(t)
		cloud, err := sim.New(name, cloudmodel.Settings{Quota: 2})
		g.Expect(err).NotTo(HaveOccurred())
		t.Cleanup(cloud.Close)
		cloud.Attach(cloud.Create(map[string]string{"externalip.dev/cluster": "blue"}).ID, cloud.Launch())
		args := []string{"check", "--provider=" + string(cloud.Name), "--region=" + cloud.Style.Region,
			"--cluster-id=blue",
			"--cloud-endpoint=" + cloud.Endpoint("check")}
		args = append(args, cloud.ProjectArgs()...)
		g.Expect(execute(t, args...)).To(ContainSubstring("1 of 2 used"))

		cloud.Create(nil)
		before := cloud.Addresses()
		if cloud.GCE != nil {
			role, err := cloud.Grant("check", provider.PolicyRequest{})
			g.Expect(err).NotTo(HaveOccurred())
			role.Remove(iam.Permission{Action: "compute.addresses.delete", Resource: "*"})
		}
		cloud.Intercept(func(call cloudmodel.Call) (fault cloudmodel.Fault) {
			if call.Operation == cloudmodel.OpRelease {
				fault.Err = cloudmodel.ErrDenied
			}
			return fault
		})
		output, err := execute(t, args...)
		g.Expect(err).To(MatchError("2 of the checks failed"))
		g.Expect(output).To(MatchRegexp(`(?s)FAILED +\S*(ReleaseAddress|addresses.delete).*FAILED +quota`))
		g.Expect(cloud.Addresses()).To(Equal(before))
	}
}

func TestWaitForAddressSaysWhyItGaveUp(t *testing.T) {
	g := NewWithT(t)
	file := filepath.Join(t.TempDir(), "address")
	wait := func() (string, error) { return execute(t, "wait-for-address", "--file="+file, "--timeout=1ms") }
	g.Expect(wait()).Error().To(MatchError(ContainSubstring("mount a downwardAPI volume")))
	messages := map[string]string{"": "externalip.dev/use", `externalip.dev/address="203.0.113.7"`: "fieldPath"}
	for content, message := range messages {
		g.Expect(os.WriteFile(file, []byte(content), 0o600)).To(Succeed())
		g.Expect(wait()).Error().To(MatchError(And(ContainSubstring("no address after 1ms"),
			ContainSubstring(message))))
	}
	g.Expect(os.WriteFile(file, []byte("203.0.113.7\r\n"), 0o600)).To(Succeed())
	g.Expect(wait()).To(Equal("203.0.113.7\n"))
}

func TestAReplicaOnGoogleCloudMustKnowItsNodeUnlessTheAPIIsPrivate(t *testing.T) {
	g := NewWithT(t)
	cloud, err := sim.New(sim.GCP, cloudmodel.Settings{})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(cloud.Close)
	sim.Isolate()
	replacer, err := cloud.Provider(t.Context(), "test")
	g.Expect(err).NotTo(HaveOccurred())
	t.Setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
	g.Expect((&runFlags{}).ownNode(replacer)).Error().To(MatchError(ContainSubstring("NODE_NAME")))
	t.Setenv("NODE_NAME", "a")
	g.Expect((&runFlags{}).ownNode(replacer)).To(Equal("a"))
	g.Expect((&runFlags{cloudAPIPrivate: true}).ownNode(replacer)).To(BeEmpty())
}
