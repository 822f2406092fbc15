// Package kube holds what the controllers share on the Kubernetes side.
package kube

import (
	"crypto/sha256"
	"encoding/hex"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"externalip.dev/operator/api/v1alpha1"
)

// Scope is the value of --watch-filter. Caches ignore it, so that no other installation's object looks absent.
type Scope string

// Has reports whether a custom resource is this installation's to handle.
func (s Scope) Has(object client.Object) bool {
	return s == "" || object.GetLabels()[v1alpha1.LabelWatchFilter] == string(s)
}

// Name gives each installation in a namespace its own Lease and report. The chart computes the same.
func (s Scope) Name(base string) string {
	if s == "" {
		return base
	}
	sum := sha256.Sum256([]byte(s))
	return base + "-" + hex.EncodeToString(sum[:4])
}
