// Package dnsendpoint knows the part of external-dns's API that the operator uses. Importing that project would bring
// in every DNS provider's SDK.
package dnsendpoint

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
)

// The kinds that have a DNSEndpoint.
const (
	KindIP   = "ExternalIP"
	KindPool = "ExternalIPPool"
)

// Spec is that of a DNSEndpoint.
type Spec struct {
	Endpoints []Record `json:"endpoints"`
}

// Record is one name and its IPs.
type Record struct {
	DNSName    string   `json:"dnsName"`
	RecordType string   `json:"recordType"`
	RecordTTL  int64    `json:"recordTTL"`
	Targets    []string `json:"targets"`
}

// For returns an object's DNSEndpoint with only its name. It is unstructured, which also means that it is read from
// the API server: the CRD may come and go.
func For(namespace, kind, name string) *unstructured.Unstructured {
	endpoint := &unstructured.Unstructured{}
	endpoint.SetAPIVersion("externaldns.k8s.io/v1alpha1")
	endpoint.SetKind("DNSEndpoint")
	endpoint.SetNamespace(namespace)
	endpoint.SetName(strings.ToLower(kind) + "-" + name)
	return endpoint
}

// Read fills in a DNSEndpoint, and reports whether it exists. Without the CRD, none does.
func Read(ctx context.Context, live client.Reader, endpoint *unstructured.Unstructured) (bool, error) {
	err := live.Get(ctx, client.ObjectKeyFromObject(endpoint), endpoint)
	if meta.IsNoMatchError(err) {
		return false, nil
	}
	return err == nil, client.IgnoreNotFound(err)
}

// Records returns those of a DNSEndpoint. One that cannot be decoded has none, as external-dns cannot use it either.
func Records(endpoint *unstructured.Unstructured) []Record {
	var spec Spec
	fields, _ := endpoint.Object["spec"].(map[string]any)
	if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &spec) != nil {
		return nil
	}
	return spec.Endpoints
}

// MayExist reports whether an object may have a DNSEndpoint. Its condition stays until that has been deleted.
func MayExist(name v1alpha1.DNSName, conditions []metav1.Condition) bool {
	return name != "" || meta.FindStatusCondition(conditions, v1alpha1.ConditionDNSReady) != nil
}

// HasIP reads a DNSEndpoint, and reports whether an IP is among its targets.
func HasIP(ctx context.Context, live client.Reader, endpoint *unstructured.Unstructured, ip string) (bool, error) {
	_, err := Read(ctx, live, endpoint)
	hasIt := func(record Record) bool { return slices.Contains(record.Targets, ip) }
	return slices.ContainsFunc(Records(endpoint), hasIt), err
}
