package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
	"externalip.dev/operator/cmd/externalip-operator/internal/manifest"
	"externalip.dev/operator/controllers/service"
	"externalip.dev/operator/internal/kube"
)

const kindService = "Service"

// readService returns nil unless a document is a Service. It fills in the defaults that decide whether one is served.
func readService(document manifest.Document, deleted bool) (*corev1.Service, error) {
	if document.GroupVersionKind() != corev1.SchemeGroupVersion.WithKind(kindService) {
		return nil, nil
	}
	var read corev1.Service
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(document.Object, &read); err != nil {
		return nil, fmt.Errorf("%s is invalid: %w", document, err)
	}
	if read.Namespace == "" && service.AsksForAddress(&read) {
		return nil, fmt.Errorf("%s: %w", document, manifest.ErrNoNamespace)
	} else if read.Namespace == "" {
		return nil, nil
	}
	if len(read.Spec.IPFamilies) == 0 {
		read.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol}
	}
	for i := range read.Spec.Ports {
		read.Spec.Ports[i].Protocol = cmp.Or(read.Spec.Ports[i].Protocol, corev1.ProtocolTCP)
	}
	if deleted {
		read.DeletionTimestamp = new(metav1.Now())
	}
	return &read, nil
}

// serviceClaims stands in for the controller of Services, which needs endpoints and kube-proxy.
type serviceClaims struct {
	// inFiles are of any type, since a Service that changes its type gives its claim up.
	inFiles []*corev1.Service
	// remade are the claims that the files delete, and whose Services stay and would get them again.
	remade   []*v1alpha1.ExternalIPClaim
	refusals map[string]Problem
}

func newServiceClaims(ctx context.Context, request Request, inFiles []*corev1.Service) (*serviceClaims, error) {
	claims, namespaces := &serviceClaims{inFiles: inFiles, refusals: map[string]Problem{}}, deletedNamespaces(request)
	for _, document := range request.Files.Documents {
		if !request.Delete || document.GetKind() != manifest.KindClaim || namespaces.Has(document.GetNamespace()) {
			continue
		}
		claim, err := kube.FindIn[v1alpha1.ExternalIPClaim](ctx, request.Cluster, client.ObjectKeyFromObject(document))
		if err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", document, err)
		}
		isOwner := func(s *corev1.Service) bool {
			named := func(owner metav1.OwnerReference) bool { return owner.Name == s.Name }
			return s.Namespace == claim.Namespace && slices.ContainsFunc(claim.OwnerReferences, named)
		}
		if claim != nil && claim.MadeForService() && !slices.ContainsFunc(inFiles, isOwner) {
			claims.remade = append(claims.remade, &v1alpha1.ExternalIPClaim{
				ObjectMeta: metav1.ObjectMeta{
					Namespace: claim.Namespace, Name: claim.Name, Labels: claim.Labels,
					OwnerReferences: claim.OwnerReferences,
				},
				Spec: v1alpha1.ExternalIPClaimSpec{
					PoolName: claim.Spec.PoolName, Address: claim.Spec.Address, EndpointNodes: claim.Spec.EndpointNodes,
				},
			})
		}
	}
	return claims, nil
}

func (c *serviceClaims) reconcile(ctx context.Context, cluster client.Client) error {
	for _, claim := range c.remade {
		found, err := kube.FindIn[v1alpha1.ExternalIPClaim](ctx, cluster, client.ObjectKeyFromObject(claim))
		if err == nil && found == nil {
			err = cluster.Create(ctx, claim.DeepCopy())
		}
		if err != nil {
			return err
		}
	}
	clear(c.refusals)
	for _, inFile := range c.inFiles {
		name := client.ObjectKeyFromObject(inFile).String()
		refusal, err := service.Preview(ctx, cluster, inFile)
		if err != nil {
			return fmt.Errorf("planning for Service %q: %w", name, err)
		}
		if reason, message, _ := refusal.Event(); reason != "" {
			c.refusals[name] = Problem{Kind: kindService, Name: name, Reason: reason, Message: message}
		}
	}
	return nil
}

func (c *serviceClaims) problems() []Problem {
	byName := func(a, b Problem) int { return cmp.Compare(a.Name, b.Name) }
	return slices.SortedFunc(maps.Values(c.refusals), byName)
}
