// Command sandbox runs a real control plane, a simulated cloud and the real operator on loopback. It can reach
// neither the user's cluster nor a cloud account.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/internal/cloudmodel"
	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

// settings are the command's flags.
type settings struct {
	provider sim.Name
	demo     bool
	quota    int
	envFile  string
}

func main() {
	provider := flag.String("provider", string(sim.AWS), "aws, gcp or tencent")
	var s settings
	flag.BoolVar(&s.demo, "demo", false, "tell the story and exit")
	flag.IntVar(&s.quota, "quota", 20, "how many addresses the account may have")
	flag.StringVar(&s.envFile, "env", "bin/sandbox.env", "the file that sets another terminal up")
	flag.Parse()
	s.provider = sim.Name(*provider)

	ctx, stop := signal.NotifyContext(context.Background(),
		os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := run(ctx, s)
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, s settings) (err error) {
	name := s.provider
	if name != sim.AWS && name != sim.GCP && name != sim.Tencent {
		return fmt.Errorf("PROVIDER must be %s, %s or %s, not %q", sim.AWS, sim.GCP, sim.Tencent, name)
	}
	cloud, err := sim.New(name, cloudmodel.Settings{
		Quota: s.quota, Throttle: true,
		ReadLatency: 100 * time.Millisecond, WriteLatency: 300 * time.Millisecond, Settle: 500 * time.Millisecond,
	})
	if err != nil {
		return err
	}
	defer cloud.Close()
	acceptAnyKey(cloud)
	fmt.Printf("Starting etcd, kube-apiserver, a simulated %s account and the operator, all on loopback.\n", name)
	control, err := cluster.Start()
	if err != nil {
		return err
	}
	defer func() {
		fmt.Println("\nStopping, and removing the cluster's files.")
		err = errors.Join(err, control.Stop())
	}()
	w := world.New(world.Catchable(), control, cloud, "sandbox")
	w.Ctx = ctx
	resolver, err := serveDNS(ctx, control)
	if err != nil {
		return err
	}
	defer func() { _ = resolver.Close() }()
	args := append(w.OperatorArgs("operator"), "--resync-period=5s", "--orphan-grace=10s", "--kube-proxy-mode=iptables",
		"--dns-resolver="+resolver.LocalAddr().String())
	operator, err := control.Spawn(cluster.Root("bin", "externalip-operator"), args)
	if err != nil {
		return err
	}
	defer operator.End(syscall.SIGTERM)

	if err := world.Catch(func() {
		installAdmissionPolicy(w)
		w.AddPool("default", v1alpha1.ExternalIPPoolSpec{})
		ports := &openPorts{byNode: map[string]*machine{}}
		for _, node := range []string{"node-a", "node-b", "node-c"} {
			ports.launch(w, node)
		}
		if s.demo {
			tellStory(w)
			return
		}
		defer runPods(w, ports)()
		defer writeEnvFile(w, s.envFile)()
		serveConsole(w, ports, s.envFile, operator)
	}); err != nil {
		return fmt.Errorf("%w\nThe operator's log:\n%s", err, operator.Log())
	}
	return nil
}

func acceptAnyKey(cloud *sim.Cloud) {
	if cloud.EC2 != nil {
		cloud.EC2.AnyKey = true
	}
	if cloud.Tencent != nil {
		cloud.Tencent.AnyKey = true
	}
}

// installAdmissionPolicy takes from the kustomize manifests the part that a cluster without kubelets can run.
func installAdmissionPolicy(w *world.World) {
	objects, err := world.Decode(w.Read("config", "operator", "generated.yaml"))
	w.Must(err)
	for _, object := range objects {
		if object.GroupVersionKind().Group == admissionv1.GroupName {
			w.Create(object)
		}
	}
}
