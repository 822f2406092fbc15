package world

import (
	"bytes"
	"encoding/json"
	"net/http"

	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
)

// Service returns a Service that exists.
func (w *World) Service(key client.ObjectKey) *corev1.Service {
	var service corev1.Service
	w.Must(w.Client.Get(w.Ctx, key, &service))
	return &service
}

// EditService changes a Service that exists.
func (w *World) EditService(key client.ObjectKey, change func(*corev1.Service)) {
	w.Must(retry.RetryOnConflict(conflictBackoff, func() error {
		service := w.Service(key)
		change(service)
		return w.Client.Update(w.Ctx, service)
	}))
}

// AwaitService waits until a Service's condition has a reason. It returns the IP that the Service shows, and the
// condition's message.
func (w *World) AwaitService(key client.ObjectKey, reason v1alpha1.Reason) (ip, message string) {
	w.Await(func(g gomega.Gomega) {
		status := w.Service(key).Status
		ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionServiceReady)
		g.Expect(ready != nil && ready.Reason == string(reason)).
			To(gomega.BeTrue(), "want %s for Service %s, have %+v", reason, key, ready)
		ip, message = "", ready.Message
		for _, ingress := range status.LoadBalancer.Ingress {
			ip += ingress.IP
		}
	})
	return ip, message
}

// KubeProxyIn returns the manifest of kube-proxy as kubeadm installs it, in brief. Its pods match no node.
func KubeProxyIn(mode string) string {
	return `
apiVersion: v1
kind: ConfigMap
metadata: {namespace: kube-system, name: kube-proxy}
data:
  config.conf: "{kind: KubeProxyConfiguration, mode: ` + mode + `}"
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {namespace: kube-system, name: kube-proxy}
spec:
  selector: {matchLabels: {k8s-app: kube-proxy}}
  template:
    metadata: {labels: {k8s-app: kube-proxy}}
    spec:
      nodeSelector: {runs: nowhere}
      containers:
        - {name: kube-proxy, image: kube-proxy, command: [kube-proxy, --config=/var/lib/kube-proxy/config.conf]}
      volumes: [{name: config, configMap: {name: kube-proxy}}]
`
}

// withLabelledClaim gives a claim that an operator creates the label of its world, which would otherwise hide it.
func (w *World) withLabelledClaim(request *http.Request) *http.Request {
	var claim v1alpha1.ExternalIPClaim
	w.Must(json.NewDecoder(request.Body).Decode(&claim))
	claim.Labels = labels.Merge(claim.Labels, labels.Set(w.mine()))
	body, err := json.Marshal(claim)
	w.Must(err)
	labelled, err := http.NewRequestWithContext(request.Context(), request.Method, request.URL.String(),
		bytes.NewReader(body))
	w.Must(err)
	labelled.Header = request.Header
	return labelled
}
