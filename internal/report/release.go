package report

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"externalip.dev/operator/api/v1alpha1"
)

// These keep a Release below the API server's limit on annotations.
const (
	// MaxReleaseItems is how many addresses one Release can have.
	MaxReleaseItems = 300
	// MaxRefusal is the length of an item's Refusal, in characters.
	MaxRefusal = 400
)

// Release is a request to end the wait of marked addresses, and the operator's answer. It is an annotation on the
// installation's ConfigMap. The plugin writes it, and removes it when it stops waiting.
type Release struct {
	// ID tells one request from the next.
	ID string `json:"id"`
	// IPs are the addresses to release. All stands for every one that is marked.
	IPs []string `json:"ips,omitempty"`
	All bool     `json:"all,omitempty"`
	// Expires keeps a request that nobody waits for from applying to the marks of later deletions.
	Expires time.Time `json:"expires"`

	// Answer is nil until the operator has seen the request.
	Answer *ReleaseAnswer `json:"answer,omitempty"`
}

// ReleaseAnswer has the addresses that a request meant when the operator first saw it.
type ReleaseAnswer struct {
	Items []ReleaseItem `json:"items,omitempty"`
	// Left counts the marked addresses for which Items had no room.
	Left int `json:"left,omitempty"`
	// Expired means that the operator saw the request too late, and ignores it.
	Expired bool `json:"expired,omitempty"`
}

// ReleaseItem is one address of a Release.
type ReleaseItem struct {
	IP string `json:"ip"`
	ID string `json:"id,omitempty"`
	// Due is that of the mark which the request is about. A later deletion writes another.
	Due      time.Time `json:"due,omitzero"`
	Released bool      `json:"released,omitempty"`
	// Refusal says why the address is not released.
	Refusal string `json:"refusal,omitempty"`
}

// Pending reports whether the address has yet to be released or refused.
func (i ReleaseItem) Pending() bool { return !i.Released && i.Refusal == "" }

// Finished reports whether the operator will do nothing more for the request.
func (r *Release) Finished() bool {
	return r.Answer != nil && !slices.ContainsFunc(r.Answer.Items, ReleaseItem.Pending)
}

// ReadRelease returns nil if the ConfigMap has none.
func ReadRelease(from *corev1.ConfigMap) (release *Release, err error) {
	if text := from.Annotations[v1alpha1.AnnotationRelease]; text != "" {
		if err := json.Unmarshal([]byte(text), &release); err != nil {
			return nil, fmt.Errorf("reading the annotation %s of ConfigMap %s/%s: %w",
				v1alpha1.AnnotationRelease, from.Namespace, from.Name, err)
		}
	}
	return release, nil
}

// WriteRelease puts a Release on a ConfigMap, in place of any other.
func WriteRelease(to *corev1.ConfigMap, release *Release) error {
	text, err := json.Marshal(release)
	metav1.SetMetaDataAnnotation(&to.ObjectMeta, v1alpha1.AnnotationRelease, string(text))
	return err
}
