// Package cluster runs a real etcd and kube-apiserver on loopback, and other programs beside them.
package cluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"externalip.dev/operator/internal/kube"
	"externalip.dev/operator/test/sim"
)

// Cluster is a control plane with no nodes and no controllers.
type Cluster struct {
	Config *rest.Config
	// Client is an administrator's, and has no cache.
	Client client.WithWatch
	// Kubeconfig is the path of an administrator's. Dir contains it, and goes with the cluster.
	Kubeconfig, Dir string

	env *envtest.Environment
}

// Root returns a path in the checkout.
func Root(elements ...string) string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(append([]string{filepath.Dir(file), "..", ".."}, elements...)...)
}

// Tool returns the path of a program that `make tools` provides.
func Tool(name string) string {
	for _, dir := range []string{os.Getenv("KUBEBUILDER_ASSETS"), Root(".tools", "bin")} {
		if _, err := os.Stat(filepath.Join(dir, name)); dir != "" && err == nil {
			return filepath.Join(dir, name)
		}
	}
	return name
}

// Start starts a cluster that has our CRDs.
func Start() (*Cluster, error) { return start(nil, Root("config", "crd", "bases")) }

// StartEmpty starts one that has not.
func StartEmpty() (*Cluster, error) { return start(nil) }

func start(adjust func(*envtest.APIServer), crds ...string) (*Cluster, error) {
	sim.Isolate()
	c := &Cluster{env: &envtest.Environment{
		CRDDirectoryPaths: crds, UseExistingCluster: new(false),
		BinaryAssetsDirectory:    filepath.Dir(Tool("kube-apiserver")),
		ControlPlaneStartTimeout: 2 * time.Minute, ControlPlaneStopTimeout: time.Minute,
		CRDInstallOptions: envtest.CRDInstallOptions{MaxTime: time.Minute},
	}}
	// No controller here would lift the taint that new nodes get, and no client is to be slowed or waited for.
	c.env.ControlPlane.GetAPIServer().Configure().
		Append("disable-admission-plugins", "TaintNodesByCondition").
		Set("bind-address", "127.0.0.1").
		Set("enable-priority-and-fairness", "false").
		Set("shutdown-watch-termination-grace-period", "1s")
	if adjust != nil {
		adjust(c.env.ControlPlane.GetAPIServer())
	}
	// The control plane is most of a suite's load, and collecting its garbage less often saves a good part of that.
	_ = os.Setenv("GOGC", "400")
	var err error
	c.Config, err = c.env.Start()
	err = errors.Join(err, os.Unsetenv("GOGC"))
	if err != nil {
		err = fmt.Errorf("starting the control plane (`make tools` fetches it): %w", err)
		return nil, errors.Join(err, c.env.ControlPlane.Stop())
	}
	c.Config.QPS = -1
	if err := c.connect(); err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func (c *Cluster) connect() (err error) {
	scheme := kube.NewScheme()
	if err := clientgoscheme.AddToScheme(scheme); err != nil {
		return err
	}
	if c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: scheme}); err != nil {
		return err
	}
	if c.Dir, err = os.MkdirTemp("", "externalip-"); err != nil {
		return err
	}
	c.Kubeconfig = filepath.Join(c.Dir, "kubeconfig")
	return os.WriteFile(c.Kubeconfig, c.env.KubeConfig, 0o600)
}

// Mapper saves each operator in a test its own discovery.
func (c *Cluster) Mapper() meta.RESTMapper { return c.Client.RESTMapper() }

// KubeconfigFor writes a kubeconfig that uses a token, and returns its path.
func (c *Cluster) KubeconfigFor(name, token string) (string, error) {
	path := filepath.Join(c.Dir, name+".kubeconfig")
	return path, clientcmd.WriteToFile(api.Config{
		Clusters: map[string]*api.Cluster{
			name: {Server: c.Config.Host, CertificateAuthorityData: c.Config.CAData},
		},
		AuthInfos:      map[string]*api.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}

// Stop ends the control plane and removes its files.
func (c *Cluster) Stop() error { return errors.Join(c.env.Stop(), os.RemoveAll(c.Dir)) }
