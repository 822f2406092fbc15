// Package v1alpha1 holds the types, keys and reasons of the externalip.dev API.
//
// +kubebuilder:object:generate=true
// +groupName=externalip.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "externalip.dev", Version: "v1alpha1"}

// AddToScheme registers the types of this API.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &ExternalIP{}, &ExternalIPList{}, &ExternalIPPool{}, &ExternalIPPoolList{})
	scheme.AddKnownTypes(GroupVersion, &ExternalIPClaim{}, &ExternalIPClaimList{})
	scheme.AddKnownTypes(GroupVersion, &ExternalIPFirewall{}, &ExternalIPFirewallList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
