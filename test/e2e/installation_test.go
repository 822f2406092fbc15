package e2e

import (
	"crypto/tls"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/test/cluster"
	"externalip.dev/operator/test/world"
)

// installed is the operator as a kubelet would run it: with the Deployment's arguments, environment and
// ServiceAccount. Only its ports are moved to loopback.
type installed struct {
	*cluster.Process
	metrics, probes string
}

func helmInstall(verb string, args ...string) string { return helmInstallFrom(chart, verb, args...) }

func helmInstallFrom(source, verb string, args ...string) string {
	return run("helm", append([]string{verb, release, source, "--namespace", namespace, "--create-namespace",
		"--set", "provider=" + string(w.Cloud.Name), "--set", "cloudEndpoint=" + w.Cloud.Endpoint("operator"),
		"--set", "dnsResolver=" + world.NoResolver}, args...)...)
}

func deployment() *appsv1.Deployment {
	var found appsv1.Deployment
	w.Must(w.Client.Get(w.Ctx, client.ObjectKey{Namespace: namespace, Name: release}, &found))
	return &found
}

func tokenOf(account string) string {
	return strings.TrimSpace(run("kubectl", "-n", namespace, "create", "token", account))
}

func startInstalled(extraArgs ...string) installed {
	return startInstalledFrom(operatorBinary, extraArgs...)
}

func startInstalledFrom(binary string, extraArgs ...string) installed {
	pod := deployment().Spec.Template.Spec
	kubeconfig, err := w.KubeconfigFor("operator", tokenOf(pod.ServiceAccountName))
	w.Must(err)
	i := installed{metrics: freeAddress(), probes: freeAddress()}
	ports := []string{"--metrics-bind-address=" + i.metrics, "--health-probe-bind-address=" + i.probes}
	args := slices.Concat(pod.Containers[0].Args, ports, extraArgs)
	for n := range args {
		args[n] = strings.ReplaceAll(args[n], "$$", "$")
	}
	i.Process = spawn(binary, args, append(environmentOf(pod), "KUBECONFIG="+kubeconfig)...)
	w.Await(func(g Gomega) {
		status, _ := get(g, "http://"+i.probes+pod.Containers[0].ReadinessProbe.HTTPGet.Path, "")
		g.Expect(status).To(Equal(http.StatusOK))
	})
	return i
}

// environmentOf also mounts Secrets, in a directory of the test's.
func environmentOf(pod corev1.PodSpec) (env []string) {
	secret := func(name string) (found corev1.Secret) {
		w.Must(w.Client.Get(w.Ctx, client.ObjectKey{Namespace: namespace, Name: name}, &found))
		return found
	}
	container, root := pod.Containers[0], GinkgoT().TempDir()
	for _, source := range container.EnvFrom {
		for key, value := range secret(source.SecretRef.Name).Data {
			env = append(env, key+"="+string(value))
		}
	}
	for n, mount := range container.VolumeMounts {
		Expect(os.MkdirAll(root+mount.MountPath, 0o700)).To(Succeed())
		for key, value := range secret(pod.Volumes[n].Secret.SecretName).Data {
			Expect(os.WriteFile(filepath.Join(root, mount.MountPath, key), value, 0o600)).To(Succeed())
		}
	}
	for _, variable := range container.Env {
		if strings.HasPrefix(variable.Value, "/") {
			variable.Value = root + variable.Value
		}
		env = append(env, variable.Name+"="+variable.Value)
	}
	return env
}

// stop ends the operator as a kubelet does, and expects that it lacked no permission and leaked no key.
func (i installed) stop() {
	GinkgoHelper()
	i.End(syscall.SIGTERM)
	Expect(i.ProcessState.ExitCode()).To(BeZero())
	// A namespace that is being deleted refuses Events, whatever the operator's permissions are.
	log := strings.ReplaceAll(i.Log(), "is forbidden: unable to create new content in namespace", "")
	Expect(log).NotTo(MatchRegexp(`(?i)forbidden|simulated-secret`))
}

var selfSigned = &http.Client{Transport: &http.Transport{
	TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // Loopback.
}}

func get(g Gomega, url, token string) (status int, body string) {
	request, err := http.NewRequestWithContext(w.Ctx, http.MethodGet, url, nil)
	g.Expect(err).NotTo(HaveOccurred())
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := selfSigned.Do(request)
	g.Expect(err).NotTo(HaveOccurred())
	text, err := io.ReadAll(response.Body)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(response.Body.Close()).To(Succeed())
	return response.StatusCode, string(text)
}
