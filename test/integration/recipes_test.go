package integration

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/app"
	"externalip.dev/operator/test/sim"
	"externalip.dev/operator/test/world"
)

// recipe reads the YAML under a heading of the manual's recipes.
func recipe(heading string, into any) {
	block := regexp.MustCompile("(?s)## " + heading + "\n.*?```yaml\n(.*?)```")
	w.Must(yaml.Unmarshal([]byte(block.FindStringSubmatch(w.Read("docs/guides/ingress.md"))[1]), into))
}

// generatedService returns a Service of test/testdata, with a patch.
func generatedService(n int, patch string) *corev1.Service {
	original, err := yaml.YAMLToJSON([]byte(strings.Split(w.Read("test", "testdata", "generated-services.yaml"),
		"---\n")[n]))
	w.Must(err)
	changes, err := yaml.YAMLToJSON([]byte(patch))
	w.Must(err)
	service := &corev1.Service{}
	patched, err := strategicpatch.StrategicMergePatch(original, changes, service)
	w.Must(errors.Join(err, json.Unmarshal(patched, service)))
	return service
}

var _ = on(theFake, "The recipe", func() {
	serve := func(service *corev1.Service, reason v1alpha1.Reason) (ip string) {
		GinkgoHelper()
		w.Create(service)
		key := client.ObjectKeyFromObject(service)
		setEndpointsOf(key, "node-b", "node-a")
		awaitCompanionPorts(80, 443)
		ip = w.AwaitClaim(key, v1alpha1.ReasonAssociated).Status.PublicIPAddress
		awaitShowing(key, reason, ip)
		deleteService(key)
		awaitNoCompanion()
		w.Await(func(g Gomega) { g.Expect(w.Claims()).To(BeEmpty()) }) // The next Service could join it.
		return ip
	}

	It("for each gateway gives a Service that is served", func() {
		prepareForServices()
		addEdgePool()
		w.Start(underIPTables)

		var envoy struct {
			Spec struct {
				Provider struct {
					Kubernetes struct {
						EnvoyService struct {
							LoadBalancerClass *string
							Annotations       tags
						}
					}
				}
			}
		}
		recipe("Envoy Gateway", &envoy)
		service, settings := generatedService(0, "{}"), envoy.Spec.Provider.Kubernetes.EnvoyService
		service.Annotations, service.Spec.LoadBalancerClass = settings.Annotations, settings.LoadBalancerClass
		serve(service, v1alpha1.ReasonAssociated)

		var istio corev1.ConfigMap
		recipe("Istio", &istio)
		serve(generatedService(1, istio.Data["service"]), v1alpha1.ReasonAssociated)
		withStatusPort, _, _ := strings.Cut(istio.Data["service"], "  ports:")
		ip := serve(generatedService(1, withStatusPort), v1alpha1.ReasonPortNotAllowed)

		var traefik struct {
			Service struct {
				Annotations tags
				Spec        json.RawMessage
			}
		}
		recipe("Traefik", &traefik)
		service = generatedService(2, `{"spec": `+strings.Replace(string(traefik.Service.Spec), "203.0.113.7", ip, 1)+
			"}")
		service.Annotations = traefik.Service.Annotations
		Expect(serve(service, v1alpha1.ReasonAssociated)).To(Equal(ip))
	})
})

var _ = on([]sim.Name{sim.AWS}, "The recipe", func() {
	It("for Agones keeps a node tainted until its status has the IP", func() {
		w.AddNode("system", nil)
		w.Start(func(o *app.Options) { o.Timing.Lost = time.Hour })
		w.Must(w.Apply(example("agones.yaml")))
		group := w.AwaitFirewall("games", v1alpha1.ReasonNothingSelected).Status.GroupID
		instance := w.Cloud.Launch()
		w.Cloud.SetAttached(group, instance, 0, true)
		w.Register("game", instance, world.Labels{world.KarpenterLabel: "games"}, world.Taint(v1alpha1.TaintNotReady))
		w.AwaitEvent(w.Node("game"), v1alpha1.ReasonNodeAddressPending)
		Expect(world.Tainted(w.Node("game"))).To(BeTrue())

		w.EditNodeStatus("game", func(status *corev1.NodeStatus) {
			status.Addresses = append(status.Addresses,
				corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: w.On(instance).IP})
		})
		w.AwaitServed("game")
		w.AwaitPorts("game", "udp 7000-8000")
	})
})
